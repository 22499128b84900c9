"""The files of a finished study, and its run in MLflow."""

import json
from contextlib import suppress
from pathlib import Path

from mlflow.exceptions import MlflowException

from reid.evaluation.results import MethodResult
from reid.evaluation.shapes import Scores
from reid.report.plots import cmc_figure, save_figure, save_pdf, study_figure
from reid.storage.digests import digest_of
from reid.storage.files import write_json, write_text
from reid.storage.spreadsheets import csv_text
from reid.studies.definition import Study
from reid.studies.latex import study_latex
from reid.studies.tables import mean_curves, seed_scores
from reid.tracking.runs import Run, open_run
from reid.tracking.store import Store

STUDIES = Path("results/studies")
Results = dict[str, list[MethodResult]]


def save_study(
    store: Store,
    name: str,
    study: Study,
    results: Results,
    seeds: dict[str, list[int]],
    scores: dict[str, Scores],
    text: str,
) -> None:
    stem, first = store.workspace.root / STUDIES / name, next(iter(results.values()))[0]
    published = {row: study.published(row) for row in scores}
    figures = [study_figure(f"{study.title}\n{first.protocol.label}", scores, published)]
    for view, curves in mean_curves(results).items():
        figures.append(figure := cmc_figure(curves))
        note = "" if view == "plain" else f" ({view})"
        figure.axes[0].set_title(f"{first.protocol_of(view)}{note}", fontsize=10)
    reference = study.reference or next(iter(scores))
    write_json(Path(f"{stem}.json"), scores)
    write_text(Path(f"{stem}.md"), text)
    write_text(Path(f"{stem}.tex"), study_latex(study.title, scores, reference))
    write_text(Path(f"{stem}.csv"), csv_text(seed_scores(results, seeds)))
    save_figure(figures[0], Path(f"{stem}.png"))
    save_pdf(figures, Path(f"{stem}.pdf"))

    runs = [result.run_id for row in results.values() for result in row]
    with open_run(store, digest_of([name, runs]), f"study {name}", first.protocol.label) as parent:
        parent.describe(text)
        parent.log_text(json.dumps(scores, indent=1), "scores.json")
        parent.log_figure(figures[0], "scores.png")
        for run in runs:  # A run that two studies share moves to the later one.
            with suppress(MlflowException):
                Run(store, run).tag("mlflow.parentRunId", parent.id)
