"""Tables as plain text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tabulate import tabulate

if TYPE_CHECKING:
    from reid.report.comparison import Comparison

SHOWN = ("rank1", "rank5", "rank10", "rank20", "mAP", "mINP")


def table(rows: Sequence[Sequence[Any]], headers: Sequence[str], style: str = "simple") -> str:
    return tabulate(rows, headers, style, disable_numparse=True)


def with_interval(scores: Mapping[str, Any], name: str) -> str:
    if name not in ("rank1", "mAP") or "intervals" not in scores:
        return f"{scores[name]:.1f}"
    return "{:.1f} [{:.1f}, {:.1f}]".format(scores[name], *scores["intervals"][name])


def score_table(scores: Mapping[str, Mapping[str, Any]]) -> str:
    rows = [
        [name, *(with_interval(s, n) for n in SHOWN), s["trials"]] for name, s in scores.items()
    ]
    return table(rows, ["", *SHOWN, "trials"])


def summary_text(comparison: "Comparison") -> str:
    c = comparison
    parts = [f"{c.protocol.label}: percentages, with 95% intervals", score_table(c.scores)]
    if c.uneven:
        parts += [
            f"On the {c.shared_trials} trial(s) that all methods share",
            score_table(c.shared),
        ]
    for view, title in c.views.items():
        parts += [title, score_table({name: scores[view] for name, scores in c.scores.items()})]
    if close := [name for name, gap in c.gaps.items() if gap["mAP"].within_noise]:
        parts.append(f"In mAP, {c.best} and {', '.join(close)} differ within noise.")
    return "\n\n".join(parts) + "\n"
