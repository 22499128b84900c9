"""One job at a time in a workspace, whether it is a `dvc repro`, a study or a night."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from reid.workspace.paths import STATE, Workspace

log = logging.getLogger(__name__)


def lock_of(workspace: Workspace) -> FileLock:
    return FileLock(workspace.root / STATE / "lock")


@contextmanager
def workspace_lock(workspace: Workspace, say: Callable[[str], None] = log.info) -> Iterator[None]:
    lock = lock_of(workspace)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        say("another run is at work in this workspace; waiting for it to end")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
