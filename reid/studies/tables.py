"""A study's results: ours beside the paper's."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from reid.errors import ReidError
from reid.evaluation.intervals import paired_gain
from reid.evaluation.results import MethodResult, scores_of
from reid.evaluation.scores import cmc, summarise
from reid.evaluation.shapes import HEADLINE, Scores
from reid.report.terminal import gain_text, table, with_interval
from reid.settings.loading import resolve
from reid.settings.recipes import Changes
from reid.settings.schema import NETWORK, Settings
from reid.settings.unused import without_effect
from reid.studies.definition import Study


def study_scores(study: Study, results: dict[str, list[MethodResult]]) -> dict[str, Scores]:
    """Shaped like metrics.json. Rows scored another way than the plain one are named ROW/VIEW."""
    reference = results[study.reference or next(iter(results))]
    scores = {}
    for view in _views(results):
        for name, seeds in results.items():
            if view not in seeds[0].views:
                continue
            runs, protocol = [seed.views[view] for seed in seeds], seeds[0].protocol_of(view)
            row: Scores = {**scores_of(runs), "seeds": len(seeds), "protocol": protocol}
            comparable = view in reference[0].views and reference[0].protocol_of(view) == protocol
            if comparable and seeds is not reference:
                gain = paired_gain(runs, [seed.views[view] for seed in reference])
                row["gain"] = {score: list(astuple(gain[score])) for score in HEADLINE}
            scores[name if view == "plain" else f"{name}/{view}"] = row
    return scores


def seed_scores(
    results: dict[str, list[MethodResult]], seeds: dict[str, list[int]]
) -> pd.DataFrame:
    """A line for each row, view and seed."""
    lines = [
        {"row": name, "view": view, "seed": seed, "protocol": result.protocol_of(view)}
        | dict(summarise(result.views[view]))
        | {"mlflow_run": result.run_id}
        for view in _views(results)
        for name, runs in results.items()
        for seed, result in zip(seeds[name], runs, strict=True)
        if view in result.views
    ]
    return pd.DataFrame(lines)


def mean_curves(results: dict[str, list[MethodResult]]) -> dict[str, dict[str, list[float]]]:
    """For each view, each row's CMC curve as the mean over its seeds."""
    return {
        view: {
            name: np.mean([cmc(run.views[view]) for run in runs], axis=0).tolist()
            for name, runs in results.items()
            if view in runs[0].views
        }
        for view in _views(results)
    }


def _views(results: dict[str, list[MethodResult]]) -> list[str]:
    return list(dict.fromkeys(["plain", *(v for runs in results.values() for v in runs[0].views)]))


def study_text(study: Study, scores: dict[str, Scores], notes: list[str]) -> str:
    """Markdown that also reads well in a terminal."""
    rows = []
    for name, row in scores.items():
        theirs = study.published(name)
        rows.append(
            [
                name.replace("|", "\\|"),
                *(with_interval(row, score) for score in HEADLINE),
                " / ".join(str(theirs.get(score, "–")) for score in HEADLINE),
                *(gain_text(*row["gain"][score]) if "gain" in row else "" for score in HEADLINE),
            ]
        )
    reference = study.reference or next(iter(scores))
    headers = ["", *HEADLINE, "paper's", *(f"{score} against {reference}" for score in HEADLINE)]
    if not any(map(study.published, scores)):
        for line in (headers, *rows):
            del line[1 + len(HEADLINE)]
    return "\n\n".join([f"# {study.title}", table(rows, headers, "github"), " ".join(notes)]) + "\n"


def conditions(study: Study, settings: Settings, changes: Changes, first: Scores) -> list[str]:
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
    deep = ("network", "loss", "augment", "train", "custom")
    by_row = [study.changes(row, settings.dataset.name) for row in study.all_rows().values()]
    learners = [name for row in by_row for name in row["methods.learners"]]
    sections = deep if study.method == NETWORK else ("lomo", *learners)
    own = [
        f"{key}={value}"
        for key, value in changes.items()
        if key.split(".")[0] in sections and _makes_a_difference(key, changes)
        if any(key not in {*row, *without_effect(resolve(changes | row))} for row in by_row)
    ]
    if own:
        notes.append(f"The workspace also sets {', '.join(own)}.")
    return notes


def _makes_a_difference(key: str, changes: Changes) -> bool:
    """A new params.yaml spells out a few settings at their usual values."""
    try:
        return resolve(changes | {key: None}) != resolve(changes)
    except ReidError:  # The other settings depend on this one.
        return True
