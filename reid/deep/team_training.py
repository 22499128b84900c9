"""Training in several processes: the call that starts them, and what each of them runs."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from reid.arrays import Ints
from reid.deep.model import load_network, save_network
from reid.deep.network import TwoBranch
from reid.deep.settings import Training
from reid.deep.torchrun import launch, member, new_job
from reid.deep.trainer import History, train
from reid.model_card import ModelCard


def train_in_team(
    network: TwoBranch, pixels: Path, labels: Ints, training: Training,
    checkpoint: Path, jobs: Path,
) -> History:  # fmt: skip
    """Like `train`, on the images in the .npy file `pixels`."""
    s = training.train
    with new_job(jobs) as folder:
        save_network(network, folder / "start")
        launch(
            folder, __name__, s.device, s.processes, s.machines, training=training.model_dump(),
            pixels=str(pixels.resolve()), labels=labels.tolist(),
            checkpoint=str(checkpoint.resolve()),
        )  # fmt: skip
        network.load_state_dict(load_network(folder / "trained").state_dict())
        return ModelCard.read(folder / "trained").history


def _work() -> None:
    with member() as (team, folder, job):
        job["training"]["train"]["device"] = job["device"]
        network, training = load_network(folder / "start"), Training(**job["training"])
        pixels, labels = np.load(job["pixels"], mmap_mode="r+"), np.array(job["labels"])
        history = train(network, pixels, labels, training, Path(job["checkpoint"]), team=team)
        if team.rank == 0:
            card = save_network(network, folder / "trained")
            replace(card, history=history).write(folder / "trained")


if __name__ == "__main__":
    _work()
