"""One job at a time in a workspace, whether it is a `dvc repro`, a study or a night."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from reid.tasks import paths

log = logging.getLogger(__name__)


@contextmanager
def workspace_lock(say: Callable[[str], None] = log.info) -> Iterator[None]:
    lock = FileLock(paths.STATE / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say("another run is at work in this workspace; waiting for it to end")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
