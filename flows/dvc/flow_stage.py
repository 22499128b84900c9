"""The flow stage: bring the inner stages up to date, and end with the scores."""

import os
import shutil
import subprocess
import sys

from reid.data.splits import Split
from reid.errors import ReidError, TransientError
from reid.flows.dvc.commands import stale_stages
from reid.flows.dvc.stage_files import inner_file
from reid.flows.dvc.stages import Stage, inner_stages, needs
from reid.flows.dvc.workers import in_worker
from reid.flows.prefect.setup import configure
from reid.storage.files import write_text
from reid.tasks.plans import ReportPlan, read_plan, settings_of_run
from reid.workspace.paths import Workspace

NEXT = (
    "Next: open results/report.html, or run `reid ui` to compare runs in MLflow and see the flow."
)
Failures = dict[str, Exception]
RESUMABLE = {"train", "extract"}  # The stages that save checkpoints.


def run(workspace: Workspace) -> None:
    try:
        bring_up_to_date(workspace)
    except ReidError:  # The methods that did finish have their scores.
        _show_summary(workspace)
        raise
    if "DVC_EXP_BASELINE_REV" in os.environ:  # `dvc exp run` saves only what its own DVC made.
        lock = workspace.inner_dvc.with_suffix(".lock")
        made = [workspace.inner_dvc, lock, workspace.headline, workspace.metrics, workspace.cmc]
        subprocess.run(["git", "add", "--force", *made], cwd=workspace.root, check=True)
    _show_summary(workspace)


def _show_summary(workspace: Workspace) -> None:
    if workspace.summary.exists():
        sys.stdout.write(f"\n{workspace.summary.read_text('utf-8')}\n{NEXT}\n")


def bring_up_to_date(workspace: Workspace) -> None:
    """Inside a night or a study, the pipeline's flow is a subflow of theirs."""
    stages = _stages(workspace)
    write_text(workspace.inner_dvc, inner_file(stages, cached=not workspace.is_night))
    stale = stale_stages(workspace)
    for name, earlier in needs(stages).items():
        if stale & set(earlier):
            stale.add(name)
    failures: Failures = {}
    if stale:
        configure(workspace)
        from reid.flows.pipeline import run_pipeline

        failures = run_pipeline(workspace, [stage for stage in stages if stage.name in stale])
    if any(stage.name == "train" for stage in stages) and not failures.keys() & RESUMABLE:
        _drop_checkpoints(workspace)
    if failures:
        for path in stages[-1].outs:  # An old report must not look like this run's.
            (workspace.root / path).unlink(missing_ok=True)
        in_worker(_report_the_rest, workspace, _causes(stages, failures), show=lambda line: None)
        raise _one_error(failures)


def _stages(workspace: Workspace) -> list[Stage]:
    settings, labelled = (
        settings_of_run(workspace),
        Split.read(workspace.splits).supports_the_baseline,
    )
    if not labelled and not settings.methods.two_branch:
        raise ReidError("The baseline needs labelled people. Switch methods.two_branch on.")
    return inner_stages(settings, [], learners=labelled)


def _drop_checkpoints(workspace: Workspace) -> None:
    """Once DVC has recorded a model that was trained here.

    One that it only restored says nothing: a study restores its finished rows before it resumes
    the row that was stopped.
    """
    key = read_plan(workspace.plan("train")).key(workspace.splits)
    if (workspace.checkpoints / key[:16]).exists():
        shutil.rmtree(workspace.checkpoints)


def _causes(stages: list[Stage], failures: Failures) -> dict[str, str]:
    """Why each stage did not finish: its own error, or that of one that it needs."""
    causes = {name: str(error) for name, error in failures.items()}
    for name, earlier in needs(stages).items():
        if blocked := [causes[other] for other in earlier if other in causes]:
            causes.setdefault(name, blocked[0])
    return causes


def _report_the_rest(workspace: Workspace, causes: dict[str, str]) -> None:
    from reid.tasks import report

    plan = read_plan(workspace.plan("report"))
    assert isinstance(plan, ReportPlan)
    failed = {m: causes[f"evaluate_{m}"] for m in plan.methods if f"evaluate_{m}" in causes}
    if failed and any(workspace.scores(m).exists() for m in plan.methods if m not in failed):
        report.run(plan, workspace, failed)


def _one_error(failures: Failures) -> ReidError:
    mistaken = all(
        isinstance(error, ReidError) and not isinstance(error, TransientError)
        for error in failures.values()
    )
    text = "\n".join(f"{name} did not finish: {error}" for name, error in failures.items())
    return ReidError(text) if mistaken else TransientError(text)
