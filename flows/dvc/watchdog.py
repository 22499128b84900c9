"""A small process that outlives a stage just long enough to clear up after it.

SIGKILL gives a process no chance to stop its children, and killing `dvc` leaves its stage running.
So the watchdog waits until the stage or its `dvc` is gone. It then ends the stage, and each
process that inherited its token. Once `dvc` is gone too, it removes DVC's broken lock files.
"""

import fcntl
import os
import re
import subprocess
import sys
import time
import uuid
from contextlib import suppress
from pathlib import Path

import psutil

VARIABLE = "REID_FAMILY"
RWLOCK = ".dvc/tmp/rwlock"
# DVC rewrites these in place, and refuses to start on a cut one. A whole one ends like this.
# A missing one costs nothing: DVC's run cache restores the stages.
ENDINGS = {RWLOCK: b"}", "dvc.lock": b"\n", "flows/dvc.lock": b"\n"}


def watch_family(watch_dvc: bool) -> None:
    """Have this process's descendants ended when it ends, and itself when its `dvc` does."""
    me, token = psutil.Process(), uuid.uuid4().hex
    watched = [me]
    if watch_dvc:  # DVC starts a stage through a shell, which may or may not stay in between.
        watched += list(filter(_is_dvc, me.parents()[:2]))[:1]
    command = [sys.executable, "-P", __file__, token, *(str(process.pid) for process in watched)]
    # The watchdog is no member of any family, so that an outer one cannot end it first.
    outside = {name: value for name, value in os.environ.items() if name != VARIABLE}
    quiet = subprocess.DEVNULL
    # In a session of its own, it survives a signal to the whole group.
    subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=quiet, env=outside, start_new_session=True
    )
    os.environ[VARIABLE] = f"{os.environ.get(VARIABLE, '')} {token}"


def _is_dvc(process: psutil.Process) -> bool:
    return any(Path(word).stem == "dvc" for word in process.cmdline()[:3])


def watch(token: str, stage: int, *dvc: int) -> None:
    """The process ids of the stage and, if there is one, of its `dvc`."""
    family, caller = _processes(stage), _processes(*dvc)
    _wait_for_one(_processes(stage, *dvc))
    while family := family + _descendants(token):
        for process in family:
            with suppress(psutil.Error):
                process.terminate()
        if dvc:
            mend_locks(Path())  # The next run may be starting already.
        for process in psutil.wait_procs(family, timeout=2)[1]:
            with suppress(psutil.Error):
                process.kill()
        family = []
    if dvc:
        _wait_for_one(caller)
        mend_locks(Path())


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


def _descendants(token: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [p for p in processes if token in (p.info["environ"] or {}).get(VARIABLE, "")]


def mend_locks(root: Path) -> None:
    """Under DVC's own lock. Another DVC that holds it is alive, and may be writing."""
    with suppress(OSError), (root / ".dvc/tmp/lock").open("rb") as lock:
        for name in [name for name in ENDINGS if _is_broken(root, name)]:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if _is_broken(root, name):
                (root / name).unlink()


def _is_broken(root: Path, name: str) -> bool:
    """Cut short, or held by the dead alone: DVC takes a zombie, or a reused id, for a holder."""
    if not (root / name).exists():
        return False
    content = (root / name).read_bytes()
    holders = re.findall(rb'"pid": (\d+)', content) if name == RWLOCK else []
    alive = [_all_alive(_processes(int(pid))) for pid in holders]
    return not content.endswith(ENDINGS[name]) or (bool(holders) and not any(alive))


if __name__ == "__main__":
    watch(sys.argv[1], *map(int, sys.argv[2:]))
