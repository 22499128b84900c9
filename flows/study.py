"""The study flow. Each row runs in a child workspace, whose run cache restores finished work."""

import logging
from collections.abc import Iterator

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from reid.errors import ReidError, require_choice
from reid.evaluation.results import MethodResult
from reid.flows.dvc.children import take_in_source
from reid.flows.dvc.flow_stage import bring_up_to_date
from reid.flows.pipeline import relay
from reid.flows.prefect.setup import connected
from reid.flows.study_output import STUDIES, save_study
from reid.settings.loading import read_changes
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.studies.definition import PAPER_TABLES, Study, load_study
from reid.studies.tables import conditions, study_scores, study_text
from reid.tasks.plans import settings_of_run
from reid.tracking.store import Store
from reid.workspace.checking import checked
from reid.workspace.locking import workspace_lock
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def run_studies(workspace: Workspace, name: str, seeds: int) -> Iterator[str]:
    """Run one study or `all`, and yield each one's table."""
    settings = checked(workspace)
    for each in PAPER_TABLES if name == "all" else [name]:
        title, study = load_study(each)
        data = _papers_data(settings, str(study.dataset)) if name == "all" else {}
        if data is None:
            yield f"Left out {title} for want of data: set studies.{study.dataset}.\n"
            continue
        with connected(), workspace_lock(workspace):
            named = study_flow.with_options(flow_run_name=title)
            text = named(workspace, title, study, data, seeds)
        yield text


@flow(name="study", validate_parameters=False)
def study_flow(workspace: Workspace, title: str, study: Study, data: Changes, seeds: int) -> str:
    data = data | {"recipe": study.recipe_for(checked(workspace).recipe)}
    changes = read_changes(workspace.params) | data
    settings, cells = checked(workspace, changes), {}
    for name, row in study.all_rows().items():  # Refuse a wrong row before any other has run.
        cell = data | study.changes(row, settings.dataset.name)
        planned, method = checked(workspace, changes | cell), row.method or study.method
        require_choice("method", method, planned.methods.names)
        cells[name] = method, [cell | {"seed": planned.seed + n} for n in range(seeds)]
    results: dict[str, list[MethodResult]] = {name: [] for name in cells}
    for seed in range(seeds):
        for number, (name, (method, by_seed)) in enumerate(cells.items(), 1):
            place = f"row {number} of {len(cells)}, seed {seed + 1} of {seeds}"
            log.info("%s: %s, %s", title, name, place)
            results[name].append(run_cell(workspace.study, name, method, by_seed[seed]))

    study = study.model_copy(update={"title": study.title or title})
    scores = study_scores(study, results)
    text = study_text(
        study, scores, conditions(study, settings, changes, next(iter(scores.values())))
    )
    numbers = {name: [cell["seed"] for cell in by_seed] for name, (_, by_seed) in cells.items()}
    save_study(Store(workspace), title, study, results, numbers, scores, text)
    return f"{text}\nSaved as {STUDIES / title}.md, .tex, .csv, .pdf, .png and .json\n"


@task(task_run_name="{name}", cache_policy=NO_CACHE)
def run_cell(child: Workspace, name: str, method: str, changes: Changes) -> MethodResult:
    try:
        take_in_source(child, changes, relay)
        bring_up_to_date(child)
    except ReidError as error:
        raise ReidError(f"The row {name} did not finish: {error}") from error
    if (
        not child.scores(method).exists()
        or not (result := MethodResult.read(child.scores(method))).views
    ):
        raise ReidError(f"The row {name} has no score, for want of labelled people.")
    if settings_of_run(child).evaluate.targets:
        return result.with_targets(child.target_scores(method))
    return result


def _papers_data(settings: Settings, dataset: str) -> Changes | None:
    if dataset == settings.dataset.name:
        return {}
    if (source := getattr(settings.studies, dataset)) is None:
        return None
    splits = settings.studies.viper_splits if dataset == "viper" else None
    values = {"name": dataset, "source": source, "splits": splits, "protocol": None}
    values |= {"layout": None, "exclude": None}
    return {f"dataset.{key}": value for key, value in values.items()}
