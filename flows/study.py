"""The study flow. Each row runs in a child workspace, whose run cache restores finished work."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from mlflow.exceptions import MlflowException
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from reid.errors import ReidError
from reid.flows import prefect_setup
from reid.flows.locking import workspace_lock
from reid.flows.pipeline import relay, shared_prefect
from reid.flows.planning import checked
from reid.flows.processes import run_dvc
from reid.flows.workspace import prepare_child
from reid.report.plots import study_figure
from reid.results import MethodResult
from reid.settings.loading import read_changes
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.storage import atomic, digest_of, write_json, write_text
from reid.studies.definition import PAPER_TABLES, Study, load_study
from reid.studies.tables import Scores, conditions, study_scores, study_text
from reid.suggestions import require_choice
from reid.tasks import paths, store, tracking

log = logging.getLogger(__name__)
CHILD = paths.STATE / "study"


def run_studies(name: str, seeds: int) -> Iterator[str]:
    """Run one study or `all`, and yield each one's table."""
    settings = checked(read_changes())
    for each in PAPER_TABLES if name == "all" else [name]:
        title, study = load_study(each)
        data = _papers_data(settings, str(study.dataset)) if name == "all" else {}
        if data is None:
            yield f"Left out {title} for want of data: set studies.{study.dataset}.\n"
            continue
        prefect_setup.connect()
        with workspace_lock():
            yield study_flow.with_options(flow_run_name=title)(title, study, data, seeds)


@flow(name="study", validate_parameters=False)
def study_flow(title: str, study: Study, data: Changes, seeds: int) -> str:
    changes = {**read_changes(), **data}
    settings, cells = checked(changes), {}
    for name, row in study.all_rows().items():  # Refuse a wrong row before any other has run.
        cell, method = (
            {**data, **study.changes(row, settings.dataset.name)},
            row.method or study.method,
        )
        planned = checked({**changes, **cell})
        require_choice("method", method, planned.methods.names)
        cells[name] = method, [{**cell, "seed": planned.seed + n} for n in range(seeds)]
    results: dict[str, list[MethodResult]] = {name: [] for name in cells}
    for seed in range(seeds):
        for number, (name, (method, by_seed)) in enumerate(cells.items(), 1):
            log.info(
                "%s: %s, row %d of %d, seed %d of %d",
                title,
                name,
                number,
                len(cells),
                seed + 1,
                seeds,
            )
            results[name].append(run_cell(name, method, by_seed[seed]))

    study = study.model_copy(update={"title": study.title or title})
    scores = study_scores(study, results)
    notes = conditions(study, settings, changes, next(iter(scores.values())))
    text = study_text(study, scores, notes)
    _save(title, study, scores, text, [result for row in results.values() for result in row])
    return f"{text}\nSaved as {paths.STUDIES / title}.json, .md and .png\n"


@task(task_run_name="{name}", cache_policy=NO_CACHE)
def run_cell(name: str, method: str, changes: Changes) -> MethodResult:
    variables = prepare_child(CHILD, changes) | shared_prefect()
    if failure := run_dvc("repro", show=relay, folder=CHILD, variables=variables):
        raise ReidError(f"The row {name} did not finish: {failure.cause}")
    return MethodResult.read(CHILD / paths.scores(method))


def _papers_data(settings: Settings, dataset: str) -> Changes | None:
    if dataset == settings.dataset.name:
        return {}
    if (source := getattr(settings.studies, dataset)) is None:
        return None
    splits = settings.studies.viper_splits if dataset == "viper" else None
    values = {"name": dataset, "source": source, "splits": splits, "protocol": None}
    values |= {"layout": None, "exclude": None}
    return {f"dataset.{key}": value for key, value in values.items()}


def _save(title: str, study: Study, scores: Scores, text: str, results: list[MethodResult]) -> None:
    """Write the files, and one MLflow run that is the parent of the rows' runs."""
    published = {name: study.published(name) for name in scores}
    protocol, stem = results[0].protocol, paths.STUDIES / title
    figure = study_figure(f"{study.title}\n{protocol.label}", scores, published)
    write_json(Path(f"{stem}.json"), scores)
    write_text(Path(f"{stem}.md"), text)
    with atomic(Path(f"{stem}.png")) as partial:
        figure.savefig(partial, dpi=130)
    client, runs = store.client(), [result.run_id for result in results]
    with tracking.open_run(digest_of([title, runs]), f"study {title}", protocol.label) as parent:
        client.set_tag(parent.id, "mlflow.note.content", text)
        parent.log_json(scores, "scores.json")
        parent.log_figure(figure, "scores.png")
        for run in runs:  # A run that two studies share moves to the later one.
            with suppress(MlflowException):
                client.set_tag(run, "mlflow.parentRunId", parent.id)
