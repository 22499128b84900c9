"""A small process that outlives a stage just long enough to end what the stage started.

SIGKILL gives a process no chance to stop its children, and killing `dvc` leaves its stage running.
So the guardian waits until one of the given processes is gone. It then ends the first of them, and
every process that inherited the stage's token.
"""

import signal
import sys
import time
from contextlib import suppress

import psutil

VARIABLE = "REID_FAMILY"


def guard(token: str, pids: list[int]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    family = []
    with suppress(psutil.Error):
        family.append(psutil.Process(pids[0]))
        watched = [psutil.Process(pid) for pid in pids]
        while all(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in watched):
            time.sleep(0.2)
    while family := family + _bearers(token):
        for process in family:
            with suppress(psutil.Error):
                process.terminate()
        for process in psutil.wait_procs(family, timeout=2)[1]:
            with suppress(psutil.Error):
                process.kill()
        family = []


def _bearers(token: str) -> list[psutil.Process]:
    processes = psutil.process_iter(["environ"])
    return [p for p in processes if token in (p.info["environ"] or {}).get(VARIABLE, "")]


if __name__ == "__main__":
    guard(sys.argv[1], [int(pid) for pid in sys.argv[2:]])
