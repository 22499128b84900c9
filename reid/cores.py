"""How many threads to compute on."""

import math
import os
from pathlib import Path

CPU_QUOTA = Path("/sys/fs/cgroup/cpu.max")


def usable_cores() -> int:
    """`OMP_NUM_THREADS` if it is set, and otherwise the cores that this process is allowed.

    `os.cpu_count()` would count the whole machine's, also in a container that has only a few.
    """
    if threads := os.environ.get("OMP_NUM_THREADS"):
        return int(threads.partition(",")[0])
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota, period = CPU_QUOTA.read_text().split() if CPU_QUOTA.exists() else ("max", "1")
    paid_for = math.inf if quota == "max" else math.ceil(int(quota) / int(period))
    return int(min(cores or 1, paid_for))


def numba_limit(threads: int) -> dict[str, str]:
    """For a child process with so many threads, which would inherit this one's count for numba."""
    inherited = int(os.environ.get("NUMBA_NUM_THREADS", threads))
    return {"NUMBA_NUM_THREADS": str(min(inherited, threads))}
