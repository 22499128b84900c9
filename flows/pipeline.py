"""The Prefect flow that runs the stale stages: the two branches side by side, then the report."""

import contextvars
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import psutil
from prefect import flow, get_client, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.states import Failed

from reid.flows import prefect_setup
from reid.flows.processes import Failure, run_dvc
from reid.tasks import paths

Graph = dict[str, dict[str, Any]]
THREAD_VARIABLES = ("OMP", "OPENBLAS", "MKL", "NUMBA")
# Otherwise glibc returns each step's activations to the system, and the next step faults them in.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}


def run_pipeline(graph: Graph) -> dict[str, Failure]:
    """Run the stages, and return why each failed or could not start."""
    failures: dict[str, Failure] = {}
    futures: dict[str, PrefectFuture[Any]] = {}

    @task(task_run_name="{name}", cache_policy=NO_CACHE, persist_result=False)
    def stage(name: str) -> Any:
        target, variables = f"{paths.INNER_DVC}:{name}", _threads(graph[name]["branch"])
        if name == "train":
            variables |= KEEP_FREED_MEMORY
        if failure := run_dvc("repro", "-s", target, show=relay, variables=variables):
            failures[name] = failure
            return Failed(message=failure.cause)
        return name

    def run_branch(branch: str) -> None:
        for name in (name for name in graph if graph[name]["branch"] == branch):
            after = [earlier for earlier in graph[name]["after"] if earlier in graph]
            if blocked := [failures[earlier] for earlier in after if earlier in failures]:
                failures[name] = blocked[0]
                continue
            futures[name] = stage.submit(
                name, return_state=False, wait_for=[futures[e] for e in after]
            )
            futures[name].wait()
            if not (state := futures[name].state).is_completed():
                failures.setdefault(name, Failure(str(state.message), lasting=False))

    @flow(name="pipeline", flow_run_name=f"dvc repro: {len(graph)} stale")
    def pipeline() -> Any:
        """Trains, extracts, evaluates and reports what is stale."""
        with ThreadPoolExecutor() as pool:
            branches = ("network", "baseline")
            running = [pool.submit(contextvars.copy_context().run, run_branch, b) for b in branches]
            try:
                for branch in running:
                    branch.result()
            except BaseException:
                failures.update(dict.fromkeys(graph, Failure("It was interrupted.", False)))
                _stop_stages()
                raise
        run_branch("last")
        return Failed(message=f"Did not finish: {', '.join(failures)}") if failures else "done"

    prefect_setup.connect()
    state = pipeline(return_state=True)
    if not failures:
        state.result()
    return failures


def relay(line: str) -> None:
    """Show a line in the terminal and in Prefect's log of the current run."""
    sys.stderr.write(f"{line}\n")
    get_run_logger().info("%s", line)


def shared_prefect() -> dict[str, str]:
    """The environment in which a child workspace reports to this flow's server."""
    return {"PREFECT_API_URL": str(get_client(sync_client=True).api_url)}


def _threads(branch: str) -> dict[str, str]:
    """Idle threads must sleep, not spin, or two branches slow each other far beyond their share.

    Counts do not depend on what else is stale, because they affect rounding and so the scores.
    """
    variables = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}
    half = str(max((os.cpu_count() or 1) // 2, 1))
    if count := os.environ.get("OMP_NUM_THREADS", half if branch == "baseline" else None):
        variables |= {f"{name}_NUM_THREADS": count for name in THREAD_VARIABLES}
    return {name: value for name, value in variables.items() if name not in os.environ}


def _stop_stages() -> None:
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "dvc" in child.cmdline():
                child.terminate()
