"""Calling a function in a process of its own, with its log lines and its errors passed back.

That keeps torch, a GPU and the user's own code out of the flow's process, which then outlives a
step that runs out of memory.
"""

import logging
import multiprocessing
import os
import signal
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from reid.errors import MEMORY_ADVICE, TransientError, explain

PROCESSES = multiprocessing.get_context("spawn")
KILLED = f"It was killed, perhaps for want of memory. {MEMORY_ADVICE}"


def in_worker[T](function: Callable[..., T], *arguments: Any, show: Callable[[str], None]) -> T:
    os.environ.setdefault("PYTHONSAFEPATH", "1")  # No file in the workspace passes for a library.
    receiver, sender = PROCESSES.Pipe(duplex=False)
    worker = PROCESSES.Process(target=_work, args=(sender, function, arguments))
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
            raise TransientError(KILLED) from None
        raise TransientError(f"Its process ended early, with code {worker.exitcode}.") from None
    finally:
        worker.terminate()
        receiver.close()


class _Relay(logging.Handler):
    def __init__(self, sender: Connection) -> None:
        super().__init__()
        self.sender = sender

    def emit(self, record: logging.LogRecord) -> None:
        self.sender.send(("log", self.format(record)))


def _work(sender: Connection, function: Callable[..., Any], arguments: Any) -> None:
    log = logging.getLogger("reid")
    log.handlers, log.propagate = [_Relay(sender)], False
    log.setLevel(logging.INFO)
    try:
        sender.send(("result", function(*arguments)))
    except KeyboardInterrupt:
        return
    except Exception as error:
        sender.send(("error", explain(error) or RuntimeError(traceback.format_exc())))
