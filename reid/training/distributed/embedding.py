"""Embedding in several processes: the call that starts them, and the share of each."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reid.arrays import Floats
from reid.data.image_table import ImageTable
from reid.models.deep.model import NetworkModel
from reid.models.deep.resumable import embed_resumably
from reid.settings.training import TrainSettings
from reid.training.distributed.torchrun import launch, new_job
from reid.training.distributed.world import World


def embed_in_processes(
    model: Path,
    images: ImageTable,
    rows: pd.DataFrame,
    hardware: TrainSettings,
    checkpoints: Path,
    job: Path,
) -> Floats:
    with new_job(job) as folder:
        paths = {"model": model, "images": images.folder, "checkpoints": checkpoints}
        launch(
            folder,
            hardware,
            "embed",
            precision=hardware.precision,
            minutes=hardware.checkpoint_minutes,
            digests=list(rows.digest),
            **{name: str(path.resolve()) for name, path in paths.items()},
        )
        parts = [np.load(folder / f"{rank}.npy", "r") for rank in range(hardware.world_size)]
        return np.concatenate([part for part in parts if len(part)])


def embed_share(world: World, folder: Path, job: dict[str, Any]) -> None:
    rows = pd.DataFrame({"digest": np.array_split(job["digests"], world.size)[world.rank]})
    model = NetworkModel(Path(job["model"]), job["device"], job["precision"])
    images, checkpoints = ImageTable(Path(job["images"])), Path(job["checkpoints"])
    vectors = embed_resumably(model, images, rows, checkpoints, job["minutes"])
    np.save(folder / f"{world.rank}.npy", vectors)
