"""Training in several processes: the call that starts them, and the share of each."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from reid.data.tracks import Tracks
from reid.models.card import ModelCard
from reid.models.deep.model import load_network, save_network
from reid.models.deep.network import TwoBranch
from reid.settings.training import Training
from reid.training.distributed.torchrun import launch, new_job
from reid.training.distributed.world import World
from reid.training.loop import History, train
from reid.training.objectives import Supervision


def train_in_processes(
    network: TwoBranch,
    pixels: Path,
    known: Supervision,
    training: Training,
    checkpoint: Path,
    job: Path,
) -> History:
    """Like `train`, on the images in the .npy file `pixels`."""
    with new_job(job) as folder:
        save_network(network, folder / "start")
        arrays: Any = asdict(known) if isinstance(known, Tracks) else {"people": known}
        np.savez(folder / "known.npz", **arrays)
        files = {"pixels": str(pixels.resolve()), "checkpoint": str(checkpoint.resolve())}
        launch(folder, training.train, "train", training=training.model_dump(), **files)
        network.load_state_dict(load_network(folder / "trained").state_dict())
        return ModelCard.read(folder / "trained").history


def train_share(world: World, folder: Path, job: dict[str, Any]) -> None:
    job["training"]["train"]["device"] = job["device"]
    network, training = load_network(folder / "start"), Training(**job["training"])
    pixels, arrays = np.load(job["pixels"], mmap_mode="r+"), np.load(folder / "known.npz")
    known = arrays["people"] if "people" in arrays else Tracks(**arrays)
    history = train(network, pixels, known, training, Path(job["checkpoint"]), world=world)
    if world.rank == 0:
        card = save_network(network, folder / "trained")
        replace(card, history=history).write(folder / "trained")
