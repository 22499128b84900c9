"""Tables as plain text."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import TYPE_CHECKING, Any

from tabulate import tabulate

from reid.data.protocol import RULES
from reid.evaluation.shapes import HEADLINE, Evaluation, ScoreName, Scores
from reid.record.facts import CheckReport

if TYPE_CHECKING:
    from reid.report.comparison import Comparison

SHOWN: tuple[ScoreName, ...] = ("rank1", "rank5", "rank10", "rank20", "mAP", "mINP")
NO_SCORE = (
    "The network is trained, and has no cross-camera score: too few labelled people are held out. "
    "To get some, link tracks on the review page of `reid serve`."
)


def table(rows: Sequence[Sequence[Any]], headers: Sequence[str], style: str = "simple") -> str:
    return tabulate(rows, headers, style, disable_numparse=True)


def with_interval(scores: Scores, name: ScoreName) -> str:
    if name not in HEADLINE or "intervals" not in scores:
        return f"{scores[name]:.1f}"
    return "{:.1f} [{:.1f}, {:.1f}]".format(scores[name], *scores["intervals"][name])


def gain_text(value: float, low: float, high: float) -> str:
    return f"{value:+.1f} [{low:+.1f}, {high:+.1f}]{' within noise' * (low <= 0 <= high)}"


def score_table(scores: Mapping[str, Scores]) -> str:
    rows = [
        [name, *(with_interval(s, n) for n in SHOWN), s["trials"]] for name, s in scores.items()
    ]
    return table(rows, ["", *SHOWN, "trials"])


def summary_text(c: "Comparison | None", skipped: bool = False) -> str:
    """`skipped`: whether the baseline did not run, for want of labelled people."""
    if c is None:
        return f"{NO_SCORE}\n"
    title = f"{c.protocol.label}, on {c.people} {c.whose} people: percentages, with 95% intervals"
    parts = [title, score_table(c.scores)]
    if skipped:
        parts.append("The baseline did not run: it needs labelled people to train on.")
    if c.uneven:
        parts += [
            f"On the {c.shared_trials} trial(s) that all methods share",
            score_table(c.shared),
        ]
    for view, title in c.views.items():
        parts += [title, score_table(c.scores_in(view))]
    if close := [name for name, gap in c.gaps.items() if gap["mAP"].within_noise]:
        parts.append(f"In mAP, {c.best} and {', '.join(close)} differ within noise.")
    return "\n\n".join(parts) + "\n"


def evaluation_text(name: str, scores: Evaluation, reranked: bool) -> str:
    row = f"{name}, re-ranked" if reranked else name
    text = (
        f"{score_table({row: scores})}\n\n{scores['queries']} queries scored and "
        f"{scores['skipped']} skipped; {RULES[scores['rule']]}."
    )
    if scores["left_out"]:
        text += f"\n{scores['left_out']} more were left out: the model has trained on their people."
    if unused := scores["unused"]:
        text += f"\nRows not used: {', '.join(f'{n} of {name}' for name, n in unused.items())}."
    if scores["departure"]:
        text += f"\n{scores['departure']}"
    return text


def check_text(report: CheckReport) -> str:
    parts = ["{images} images, {people} people, {cameras} cameras".format(**report)]
    if report.get("unlabelled"):
        parts[0] += "\n{unlabelled} images are unlabelled, and there are {tracks} tracks.".format(
            **report
        )
    if counts := list(report.get("by_person", {}).values()):
        parts[0] += (
            f"\nImages a person: {min(counts)} to {max(counts)}, median {median(counts):g}; "
            f"{report['singletons']} people have one. --json lists everybody."
        )
    if "reading" in report:
        parts.append(report["reading"])
    if report.get("by_camera"):
        parts.append(table(list(report["by_camera"].items()), ["camera", "images"]))
    if "protocol" in report:
        rows = [[name, *counts.values()] for name, counts in report["subsets"].items()]
        parts.append(table(rows, ["subset", "people", "images"]))
        parts.append(f"Protocol {report['protocol']}: {report['rule']}. {report['terms']}")
    if report.get("scored") is False:
        parts.append(
            "Too few labelled people are held out, so a run will have no cross-camera score."
        )
    if report["problems"]:
        parts.append("\n  ".join(["Problems:", *report["problems"]]))
    return "\n\n".join([*parts, "Ready to train." if report["usable"] else "Training would stop."])
