"""The Prefect flow that runs the stale stages: the two branches side by side, then the report."""

import sys
import threading
from typing import Any

from prefect import allow_failure, flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture, wait
from prefect.states import Failed

from reid.flows.dvc.commands import reproduce, stop_stages
from reid.flows.dvc.stages import Stage, needs
from reid.flows.dvc.workers import in_worker
from reid.flows.prefect.setup import connected
from reid.workspace.paths import Workspace


def run_pipeline(workspace: Workspace, stages: list[Stage]) -> dict[str, Exception]:
    """Run the stages, and return the error of each that failed."""
    failures: dict[str, Exception] = {}
    stopping = threading.Event()

    @task(task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
    def stage(name: str, baseline: bool) -> Any:
        if stopping.is_set():
            return Failed(message="The run was stopped.")
        try:
            reproduce(workspace, workspace.inner_dvc, name, relay, half=baseline)
        except Exception as error:
            failures[name] = error
            return Failed(message=str(error))
        return name

    @flow(name="pipeline", flow_run_name=f"{len(stages)} stale stages")
    def pipeline() -> Any:
        """Trains, extracts, evaluates and reports what is stale."""
        in_worker(_close_dead_runs, workspace, show=relay)
        futures: dict[str, PrefectFuture[Any]] = {}
        for one, needed in zip(stages, needs(stages).values(), strict=True):
            after: list[Any] = [futures[name] for name in needed]
            if one.behind in futures:
                after.append(allow_failure(futures[one.behind]))
            futures[one.name] = stage.submit(
                one.name, one.baseline, return_state=False, wait_for=after
            )
        try:
            wait(list(futures.values()))
        except BaseException:  # Ctrl-C, or a cancellation in Prefect.
            stopping.set()
            stop_stages()
            raise
        if not failures:
            return "done"
        in_worker(_close_dead_runs, workspace, show=relay)
        return Failed(message=f"Did not finish: {', '.join(failures)}")

    with connected():
        state = pipeline(return_state=True)
    if not failures:
        state.result()
    return failures


def relay(line: str) -> None:
    """Show a line in the terminal and in Prefect's log of the current run."""
    sys.stderr.write(f"{line}\n")
    get_run_logger().info("%s", line)


def _close_dead_runs(workspace: Workspace) -> None:
    from reid.tracking.runs import close_dead_runs
    from reid.tracking.store import Store

    close_dead_runs(Store(workspace))
