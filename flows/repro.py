"""The flow stage: bring the inner stages up to date, and end with the scores."""

import json
import os
import shutil
import subprocess
import sys

from reid.errors import PassingError, ReidError
from reid.flows import prefect_setup
from reid.flows.processes import Failure, dvc_command
from reid.storage import read_json
from reid.tasks import paths
from reid.tasks.plan import Plan

NEXT = f"Next: open {paths.REPORT}, or run `reid ui` to compare runs in MLflow and see the flow."


def run() -> None:
    graph = read_json(paths.plan("flow"))
    stale, failures = _stale(), {}
    for name, stage in graph.items():
        stale |= {name} if stale & set(stage["after"]) else set()
    if stale:
        for path in (paths.REPORT, paths.SUMMARY, paths.METRICS, paths.CMC):
            path.unlink(missing_ok=True)  # An old report must not look like this run's.
        prefect_setup.configure()
        from reid.flows.pipeline import run_pipeline
        from reid.tasks import tracking

        tracking.close_dead_runs()
        failures = run_pipeline({name: stage for name, stage in graph.items() if name in stale})
        tracking.close_dead_runs()
    if "train" in graph and "train" not in failures:
        _drop_checkpoints()
    if failures:
        _report_the_rest(failures)
    elif "DVC_EXP_BASELINE_REV" in os.environ:  # `dvc exp run` saves only what its own DVC made.
        made = [paths.INNER_DVC, paths.INNER_DVC.with_suffix(".lock"), paths.METRICS, paths.CMC]
        subprocess.run(["git", "add", *made], check=True)
    if paths.SUMMARY.exists():
        sys.stdout.write(f"\n{paths.SUMMARY.read_text('utf-8')}\n{NEXT}\n")
    if failures:
        kind = ReidError if all(failure.lasting for failure in failures.values()) else PassingError
        names = {failure: name for name, failure in reversed(failures.items())}
        raise kind("\n".join(f"{name} did not finish: {f.cause}" for f, name in names.items()))


def _stale() -> set[str]:
    command = dvc_command("status", "--json", str(paths.INNER_DVC))
    status = subprocess.run(command, capture_output=True, text=True, check=False)
    if status.returncode:
        raise PassingError(f"dvc status failed: {status.stderr.strip()}")
    return {name.rpartition(":")[2] for name in json.loads(status.stdout)}


def _drop_checkpoints() -> None:
    """Once DVC has recorded a model that was trained here.

    One that it only restored says nothing: a study restores its finished rows before it resumes
    the row that was stopped.
    """
    key = Plan(**read_json(paths.plan("train"))).key(paths.SPLITS)
    if paths.checkpoints(key).exists():
        shutil.rmtree(paths.CHECKPOINTS)


def _report_the_rest(failures: dict[str, Failure]) -> None:
    plan = Plan(**read_json(paths.plan("report")))
    methods = plan.settings["methods"]
    failed = {m: failure.cause for m in methods if (failure := failures.get(f"evaluate_{m}"))}
    if 0 < len(failed) < len(methods):
        from reid.tasks import report

        report.run(plan, failed)
