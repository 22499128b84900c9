"""A small process that outlives a stage just long enough to clear up after it.

SIGKILL gives a process no chance to stop its children, and killing `dvc` leaves its stage running.
So the guardian waits until the stage or its `dvc` is gone. It then ends the stage, and each
process that inherited its token. Once `dvc` is gone too, it removes DVC's broken lock files.
"""

import fcntl
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

VARIABLE = "REID_FAMILY"
RWLOCK = ".dvc/tmp/rwlock"
# DVC rewrites these in place, and refuses to start on a cut one. A whole one ends like this.
# A missing one costs nothing: DVC's run cache restores the stages.
ENDINGS = {RWLOCK: b"}", "dvc.lock": b"\n", "flows/dvc.lock": b"\n"}


def guard(token: str, stage: int, *dvc: int) -> None:
    """The process ids of the stage and, if there is one, of its `dvc`."""
    family, caller = _processes(stage), _processes(*dvc)
    _wait_for_one(_processes(stage, *dvc))
    while family := family + _bearers(token):
        for process in family:
            with suppress(psutil.Error):
                process.terminate()
        if dvc:
            _mend()  # The next run may be starting already.
        for process in psutil.wait_procs(family, timeout=2)[1]:
            with suppress(psutil.Error):
                process.kill()
        family = []
    if dvc:
        _wait_for_one(caller)
        _mend()


def _processes(*pids: int) -> list[psutil.Process]:
    """All of them, or none if one is gone."""
    try:
        return [psutil.Process(pid) for pid in pids]
    except psutil.Error:
        return []


def _all_alive(processes: list[psutil.Process]) -> bool:
    try:
        return bool(processes) and all(p.is_running() and p.status() != "zombie" for p in processes)
    except psutil.Error:
        return False


def _wait_for_one(watched: list[psutil.Process]) -> None:
    while _all_alive(watched):
        time.sleep(0.2)


def _bearers(token: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [p for p in processes if token in (p.info["environ"] or {}).get(VARIABLE, "")]


def _mend() -> None:
    """Under DVC's own lock. Another DVC that holds it is alive, and may be writing."""
    with suppress(OSError), Path(".dvc/tmp/lock").open("rb") as lock:
        for path in filter(_is_broken, ENDINGS):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_broken(path):
                Path(path).unlink()


def _is_broken(path: str) -> bool:
    """Cut short, or held by the dead alone: DVC takes a zombie, or a reused id, for a holder."""
    if not Path(path).exists():
        return False
    content = Path(path).read_bytes()
    holders = re.findall(rb'"pid": (\d+)', content) if path == RWLOCK else []
    alive = [_all_alive(_processes(int(pid))) for pid in holders]
    return not content.endswith(ENDINGS[path]) or (bool(holders) and not any(alive))


if __name__ == "__main__":
    guard(sys.argv[1], *map(int, sys.argv[2:]))
