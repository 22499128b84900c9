"""Embedding in several processes: the call that starts them, and the share of each."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reid.arrays import Floats
from reid.data.image_table import ImageTable
from reid.models.deep.model import NetworkModel
from reid.models.embedding import embed_all
from reid.settings.training import TrainSettings
from reid.training.distributed.torchrun import launch, new_job
from reid.training.distributed.world import World


def embed_in_processes(
    model: Path, images: ImageTable, rows: pd.DataFrame, hardware: TrainSettings, job: Path
) -> Floats:
    with new_job(job) as folder:
        files = {"model": str(model.resolve()), "images": str(images.folder.resolve())}
        digests = list(rows.digest)
        launch(folder, hardware, "embed", precision=hardware.precision, digests=digests, **files)
        parts = [np.load(folder / f"{rank}.npy", "r") for rank in range(hardware.world_size)]
        return np.concatenate([part for part in parts if len(part)])


def embed_share(world: World, folder: Path, job: dict[str, Any]) -> None:
    rows = pd.DataFrame({"digest": np.array_split(job["digests"], world.size)[world.rank]})
    model = NetworkModel(Path(job["model"]), job["device"], job["precision"])
    vectors = embed_all(model.embed, ImageTable(Path(job["images"])).read(rows), len(rows))
    np.save(folder / f"{world.rank}.npy", vectors)
