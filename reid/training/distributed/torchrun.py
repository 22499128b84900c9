"""Running a job in several processes through torchrun, on one machine or more.

Every machine runs the same torchrun command, whose rendezvous waits until all are there. Its
processes then read what to do from the job's folder, which all machines must see at the same path.
The rendezvous is a file too, because torchrun's usual TCP store would listen on every interface.
"""

import logging
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reid.cores import numba_limit, usable_cores
from reid.errors import MEMORY_ADVICE, ReidError, TransientError
from reid.settings.training import TrainSettings
from reid.storage.files import read_json, write_json

log = logging.getLogger(__name__)
JOB, ERROR, DONE = "job.json", "error.json", "done"
PAUSE_SECONDS = 2


@contextmanager
def new_job(folder: Path) -> Iterator[Path]:
    """An empty folder. A job that was killed may have left its rendezvous in any state."""

    def clear() -> None:
        if folder.exists():
            _rendezvous(folder).unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)

    clear()
    folder.mkdir(parents=True)
    try:
        yield folder.resolve()
    finally:
        clear()


def launch(folder: Path, hardware: TrainSettings, work: str, **details: Any) -> None:
    """Have every process of every machine do `work`, and wait for them."""
    write_json(folder / JOB, {"work": work, "device": hardware.device, **details})
    if hardware.machines > 1:
        log.info("waiting for `reid join` on %d more machine(s)", hardware.machines - 1)
    said = _torchrun(folder, hardware)
    if (folder / ERROR).exists():
        error = read_json(folder / ERROR)
        raise (TransientError if error["transient"] else ReidError)(error["message"])
    if not (folder / DONE).exists():
        advice = f"If it ran out of memory: {MEMORY_ADVICE}\n" if "SIGKILL" in said else ""
        raise TransientError(f"One of the processes failed. {advice}torchrun said:\n{said}")


def join(folder: Path, hardware: TrainSettings) -> None:
    """Lend this machine to one job after another, until stopped."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    while True:
        said = _torchrun(folder.resolve(), hardware)
        if "ChildFailedError" in said:
            log.warning("a job failed. torchrun said:\n%s", said)
        time.sleep(PAUSE_SECONDS)  # The first machine removes the rendezvous that has just closed.


def _rendezvous(folder: Path) -> Path:
    return folder.with_suffix(".rendezvous")


def _torchrun(folder: Path, hardware: TrainSettings) -> str:
    """Returns torchrun's own output. That of its processes goes to ours."""
    command = [
        *(sys.executable, "-P", "-m", "torch.distributed.run"),
        f"--nnodes={hardware.machines}",
        f"--nproc-per-node={hardware.processes}",
        *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--rdzv-id=reid"),
        f"--rdzv-endpoint={_rendezvous(folder)}",
        "--local-addr=127.0.0.1",
        *("--module", "reid.training.distributed.process", str(folder)),
    ]
    variables = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
    if hardware.machines == 1:
        variables |= {"GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    # The processes must find the user's own modules where this one does.
    environment = variables | os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    threads = max(usable_cores() // hardware.processes, 1)
    environment |= {"OMP_NUM_THREADS": str(threads), "MKL_NUM_THREADS": str(threads)}
    environment |= numba_limit(threads)
    with subprocess.Popen(
        command, env=environment, stdout=2, stderr=subprocess.PIPE, text=True, errors="replace"
    ) as process:
        try:
            return process.communicate()[1]
        finally:
            process.terminate()
