"""A study's results: ours beside the paper's."""

from dataclasses import astuple
from typing import Any

from reid.evaluation.intervals import paired_gain
from reid.evaluation.results import MethodResult, scores_of
from reid.report.terminal import gain_text, table, with_interval
from reid.settings.recipes import Changes
from reid.settings.schema import NETWORK, Settings
from reid.studies.definition import Study

Scores = dict[str, dict[str, Any]]
COMPARED = ("rank1", "mAP")


def study_scores(study: Study, results: dict[str, list[MethodResult]]) -> Scores:
    """Shaped like metrics.json. Rows scored another way than the plain one are named ROW/VIEW."""
    reference = results.get(study.reference or next(iter(results)))
    scores: Scores = {}
    for view in ("plain", "reversed", "reranked"):
        for name, seeds in results.items():
            if view not in seeds[0].views:
                continue
            runs, protocol = [seed.views[view] for seed in seeds], seeds[0].protocol
            row = {**scores_of(runs), "seeds": len(seeds), "protocol": protocol.label}
            comparable = (
                reference and reference[0].protocol == protocol and view in reference[0].views
            )
            if reference and comparable and seeds is not reference:
                gain = paired_gain(runs, [seed.views[view] for seed in reference])
                row["gain"] = {score: list(astuple(gain[score])) for score in COMPARED}
            scores[name if view == "plain" else f"{name}/{view}"] = row
    return scores


def study_text(study: Study, scores: Scores, notes: list[str]) -> str:
    """Markdown that also reads well in a terminal."""
    rows = []
    for name, row in scores.items():
        theirs = study.published(name)
        rows.append(
            [
                name.replace("|", "\\|"),
                *(with_interval(row, score) for score in COMPARED),
                " / ".join(str(theirs.get(score, "–")) for score in COMPARED),
                *(gain_text(*row["gain"][score]) if "gain" in row else "" for score in COMPARED),
            ]
        )
    reference = study.reference or next(iter(scores))
    headers = ["", *COMPARED, "paper's", *(f"{score} against {reference}" for score in COMPARED)]
    return "\n\n".join([f"# {study.title}", table(rows, headers, "github"), " ".join(notes)]) + "\n"


def conditions(
    study: Study, settings: Settings, changes: Changes, first: dict[str, Any]
) -> list[str]:
    """How the study was run, and where that is not how the paper ran it."""
    dataset = first["protocol"].split("/")[0]
    notes = [
        f"{first['protocol']}, {first['trials']} trial(s), {first['seeds']} seed(s).",
        "Brackets hold 95% intervals.",
    ]
    if study.dataset not in (None, dataset):
        notes.append(f"**The paper used {study.dataset}; this is {dataset}.**")
    if study.recipe not in (None, settings.recipe):
        notes.append(f"**The paper's recipe is `{study.recipe}`; this is `{settings.recipe}`.**")
    deep = ("network", "loss", "augment", "train")
    sections = deep if study.method == NETWORK else ("lomo", *settings.learners)
    own = [f"{k}={v}" for k, v in changes.items() if v is not None and k.split(".")[0] in sections]
    if own:
        notes.append(f"The workspace also sets {', '.join(own)}.")
    return notes
