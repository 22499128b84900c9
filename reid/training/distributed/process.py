"""What each process that torchrun starts does: meet the others, and do its share of the job."""

import logging
import os
import sys
from pathlib import Path

import torch
from torch import distributed as dist

from reid.devices import choose_device
from reid.errors import TransientError, explain
from reid.storage.files import read_json, write_json
from reid.training.distributed.embedding import embed_share
from reid.training.distributed.torchrun import DONE, ERROR, JOB
from reid.training.distributed.training import train_share
from reid.training.distributed.world import World
from reid.training.memory import keep_freed_memory

WORK = {"train": train_share, "embed": embed_share}


def main(folder: Path) -> None:
    job, local_rank = read_json(folder / JOB), int(os.environ["LOCAL_RANK"])
    world = World(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    if local_rank == 0:
        logging.getLogger("reid").addHandler(logging.StreamHandler(sys.stdout))
        logging.getLogger("reid").setLevel(logging.INFO)
    backend, device = "gloo", "cpu"
    if (chosen := choose_device(job["device"], local_rank)).type == "cuda":
        backend, device = "cpu:gloo,cuda:nccl", str(chosen)
        torch.cuda.set_device(chosen)
    keep_freed_memory()
    store = dist.FileStore(str(folder / "process-group"), world.size)
    dist.init_process_group(backend, store=store, rank=world.rank, world_size=world.size)
    WORK[job["work"]](world, folder, job | {"device": device})
    dist.all_reduce(torch.zeros(1))  # Waits for all the others.
    (folder / DONE).touch()
    dist.destroy_process_group()


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except Exception as error:
        if explained := explain(error):
            cause = {"message": str(explained), "transient": isinstance(explained, TransientError)}
            write_json(Path(sys.argv[1], ERROR), cause)
        raise
