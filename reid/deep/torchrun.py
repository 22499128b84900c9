"""Running a module in several processes through torchrun, on one machine or more.

A job is a folder, which all machines must see at the same path. Processes find each other through
files in it, because torchrun's usual TCP store would listen on every interface.
"""

import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import distributed as dist

from reid.deep.device import choose_device
from reid.deep.team import Team
from reid.errors import MEMORY_ADVICE, PassingError, ReidError, explain
from reid.storage import read_json, write_json

log = logging.getLogger(__name__)
JOB, ERROR = "job.json", "error.json"


@contextmanager
def new_job(jobs: Path) -> Iterator[Path]:
    """An empty folder for the one job that `jobs` holds at a time."""
    shutil.rmtree(jobs, ignore_errors=True)
    (folder := jobs.resolve() / uuid.uuid4().hex).mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def launch(
    folder: Path, module: str, device: str, processes: int, machines: int, **details: Any
) -> None:
    """Run `python -m module folder` in every process of every machine, and wait for it."""
    job = {"module": module, "device": device, "processes": processes, "machines": machines}
    write_json(folder / JOB, {**job, **details})
    if machines > 1:
        log.info("waiting for `reid join` on %d more machine(s)", machines - 1)
    _torchrun(folder)


def join(jobs: Path) -> None:
    """Lend this machine to each job that appears, until stopped."""
    done: set[Path] = set()
    while True:
        for file in set(jobs.resolve().glob(f"*/{JOB}")) - done:
            done.add(file)
            try:
                _torchrun(file.parent)
            except (ReidError, OSError) as error:
                log.warning("%s", error)
        time.sleep(1)


@contextmanager
def member() -> Iterator[tuple[Team, Path, dict[str, Any]]]:
    """In a launched process: its place in the team, and the job's folder and details."""
    folder, local = Path(sys.argv[1]), int(os.environ["LOCAL_RANK"])
    job, team = (
        read_json(folder / JOB),
        Team(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])),
    )
    if local == 0:
        logging.getLogger("reid").addHandler(logging.StreamHandler(sys.stdout))
        logging.getLogger("reid").setLevel(logging.INFO)
    try:
        backend = "gloo"
        if choose_device(job["device"]).type == "cuda":
            backend, job["device"] = "cpu:gloo,cuda:nccl", f"cuda:{local}"
            torch.cuda.set_device(choose_device(job["device"]))
        else:
            job["device"] = "cpu"
        store = dist.FileStore(str(folder / "team"), team.size)
        dist.init_process_group(backend, store=store, rank=team.rank, world_size=team.size)
        yield team, folder, job
        dist.destroy_process_group()
    except Exception as error:
        if explained := explain(error):
            passing = isinstance(explained, PassingError)
            write_json(folder / ERROR, {"message": str(explained), "passing": passing})
        raise


def _torchrun(folder: Path) -> None:
    job = read_json(folder / JOB)
    command = [
        sys.executable, "-P", "-m", "torch.distributed.run",
        f"--nnodes={job['machines']}", f"--nproc-per-node={job['processes']}",
        "--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-id={folder.name}",
        f"--rdzv-endpoint={folder / 'rendezvous'}", "--local-addr=127.0.0.1",
        "--module", job["module"], str(folder),
    ]  # fmt: skip
    variables = {
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
        "OMP_NUM_THREADS": str(max((os.cpu_count() or 1) // job["processes"], 1)),
        **{f"{name}_SOCKET_IFNAME": "lo" for name in ("GLOO", "NCCL") if job["machines"] == 1},
    }
    with tempfile.TemporaryFile("w+") as noise:
        process = subprocess.Popen(command, env=variables | os.environ, stdout=2, stderr=noise)
        try:
            while process.poll() is None and folder.exists():
                time.sleep(0.2)
        finally:
            process.terminate()
        if process.wait() and folder.exists():
            if (folder / ERROR).exists():
                error = read_json(folder / ERROR)
                raise (PassingError if error["passing"] else ReidError)(error["message"])
            noise.seek(0)
            said = noise.read()
            advice = f"If it ran out of memory: {MEMORY_ADVICE}\n" if "SIGKILL" in said else ""
            raise PassingError(f"A process of the team failed. {advice}torchrun said:\n{said}")
