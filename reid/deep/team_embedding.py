"""Embedding in several processes: the call that starts them, and what each of them runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reid.arrays import Floats
from reid.data.image_table import ImageTable
from reid.deep.model import NetworkModel
from reid.deep.torchrun import launch, member, new_job
from reid.embedding import embed_all


def embed_in_team(
    model: Path, images: Path, image_ids: Sequence[str], jobs: Path,
    device: str, precision: str, processes: int, machines: int,
) -> Floats:  # fmt: skip
    """A row for each of `image_ids`, from the image table in `images`."""
    with new_job(jobs) as folder:
        launch(
            folder, __name__, device, processes, machines, precision=precision,
            model=str(model.resolve()), images=str(images.resolve()), image_ids=list(image_ids),
        )  # fmt: skip
        parts = [np.load(folder / f"{rank}.npy", "r") for rank in range(processes * machines)]
        return np.concatenate([part for part in parts if len(part)])


def _work() -> None:
    with member() as (team, folder, job):
        mine = np.array_split(job["image_ids"], team.size)[team.rank].tolist()
        model = NetworkModel(Path(job["model"]), job["device"], job["precision"])
        vectors = embed_all(model.embed, ImageTable(Path(job["images"])).read(mine), len(mine))
        np.save(folder / f"{team.rank}.npy", vectors)


if __name__ == "__main__":
    _work()
