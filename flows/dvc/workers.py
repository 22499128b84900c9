"""Calling a function in a process of its own, with its log lines and its errors passed back.

Stages cannot share a process: they would overwrite each other's random seeds and MLflow run, and
one that runs out of memory would end them all. Workers are forked from a server that has imported
the heavy libraries once.
"""

import logging
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from multiprocessing import forkserver
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from reid.cores import usable_cores
from reid.errors import MEMORY_ADVICE, TransientError, explain

T = TypeVar("T")
PROCESSES = multiprocessing.get_context("forkserver")
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")]


def start_workers() -> None:
    """Begin the server's imports, which then overlap with the start of Prefect's server."""
    # Idle threads must sleep, not spin, or two branches slow each other far beyond their share.
    variables = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}
    variables["PYTHONSAFEPATH"] = "1"  # A file in the workspace must not pass for a library.
    # A worker that is stopped leaves a semaphore of DVC's, which Python removes with a warning.
    variables["PYTHONWARNINGS"] = "ignore:resource_tracker"
    if threads := os.environ.get("OMP_NUM_THREADS"):
        variables |= dict.fromkeys(THREAD_VARIABLES, threads)
    for name, value in variables.items():
        os.environ.setdefault(name, value)
    PROCESSES.set_forkserver_preload(["reid.flows.dvc.preload"])
    forkserver.ensure_running()


def in_worker(
    function: Callable[..., T], *arguments: Any, show: Callable[[str], None], half: bool = False
) -> T:
    """With `half`, the worker computes on half of the cores."""
    start_workers()
    receiver, sender = PROCESSES.Pipe(duplex=False)
    worker = PROCESSES.Process(target=_work, args=(sender, half, function, arguments))
    worker.start()
    sender.close()
    try:
        while True:
            kind, value = receiver.recv()
            if kind == "log":
                show(value)
                continue
            worker.join()
            if kind == "error":
                raise value
            return value
    except EOFError:
        worker.join()
        if worker.exitcode == -signal.SIGKILL:
            cause = f"It was killed, perhaps for want of memory. {MEMORY_ADVICE}"
            raise TransientError(cause) from None
        raise TransientError(f"Its process ended early, with code {worker.exitcode}.") from None
    finally:
        worker.terminate()
        receiver.close()


def stop_workers() -> None:
    for worker in multiprocessing.active_children():
        worker.terminate()


class _Relay(logging.Handler):
    def __init__(self, sender: Connection) -> None:
        super().__init__()
        self.sender = sender

    def emit(self, record: logging.LogRecord) -> None:
        self.sender.send(("log", self.format(record)))


def _work(sender: Connection, half: bool, function: Callable[..., Any], arguments: Any) -> None:
    log = logging.getLogger("reid")
    log.handlers, log.propagate = [_Relay(sender)], False
    log.setLevel(logging.INFO)
    if "OMP_NUM_THREADS" not in os.environ:
        _limit_threads(max(usable_cores() // 2, 1) if half else usable_cores())
    try:
        sender.send(("result", function(*arguments)))
    except KeyboardInterrupt:
        return
    except Exception as error:
        sender.send(("error", explain(error) or RuntimeError(traceback.format_exc())))


def _limit_threads(count: int) -> None:
    """The count does not depend on what else runs, because it affects rounding and so scores."""
    import numba
    import threadpoolctl
    import torch

    numba.set_num_threads(min(count, numba.get_num_threads()))
    count = min(count, torch.get_num_threads())  # That counts no core's second hardware thread.
    torch.set_num_threads(count)
    threadpoolctl.threadpool_limits(count)
