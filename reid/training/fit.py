"""`fit`: from images to a trained network. The stage, the benchmarks and `api.fit` call it."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from reid.arrays import Pixels
from reid.data.images import Size, decode_all
from reid.data.listing import Reader
from reid.data.tracks import Pairs, Tracks, require_people
from reid.errors import ReidError
from reid.models.card import ModelCard
from reid.models.deep.model import load_network, save_network
from reid.models.deep.network import TwoBranch
from reid.models.deep.weights import new_network
from reid.models.embedding import in_chunks
from reid.models.trained_on import TrainedOn
from reid.settings.training import Training
from reid.settings.user_code import settings_taken
from reid.training.distributed.training import train_in_processes
from reid.training.loop import AfterEpoch, History, train
from reid.training.objectives import Supervision


@dataclass(frozen=True)
class Examples:
    """rows: as in the split table. A missing `person_id` is an unlabelled image.
    dataset, locations: name the source, so that the model knows whom it has trained on.
    different: pairs of digests, of images that are known to show different people.
    """

    rows: pd.DataFrame
    read: Reader
    dataset: str = "custom"
    locations: tuple[str, ...] = ()
    different: Pairs = ()


@dataclass(frozen=True)
class Fitted:
    network: TwoBranch
    history: History
    seen: TrainedOn

    def save(self, folder: Path, key: str = "") -> ModelCard:
        # Timings would make equal models differ, and everything after them stale.
        curves = [
            {name: value for name, value in row.items() if name not in ("seconds", "done")}
            for row in self.history
        ]
        card = replace(save_network(self.network, folder), key=key, history=curves)
        self.seen.write(folder)
        return card.write(folder)


def fit(
    examples: Examples,
    training: Training,
    work: Path,
    *,
    start: Path | None = None,
    after_epoch: AfterEpoch = lambda history, groups: None,
    pause_at: float = math.inf,
    job: Path | None = None,
) -> Fitted:
    """Train a new network, or the model in the folder `start`.

    `work` holds the decoded images and a checkpoint, from which the same call resumes. With several
    machines, `job` is the folder in which `reid join` looks for work.
    """
    rows, s = examples.rows, training.train
    if s.epochs:
        require_people(rows, s.people_per_batch)
    if start:
        network, seen = load_network(start), TrainedOn.read(start)
    else:
        network, seen = new_network(training), TrainedOn()
    _require_custom_used(training)
    if not s.epochs:
        return Fitted(network, [], seen)

    known: Supervision = pd.factorize(rows.person_id, sort=True)[0]
    unlabelled = rows.person_id.isna().any()
    if training.loss.objective and unlabelled:
        raise ReidError("loss.objective needs every training image to have a person. Unset it.")
    if unlabelled or (training.loss.classifier == "proxies" and not training.loss.objective):
        known = Tracks.of(rows, examples.different)
    work.mkdir(parents=True, exist_ok=True)
    pixel_file, checkpoint = work / "pixels.npy", work / "checkpoint.safetensors"
    pixels = _decode_once(examples, (network.settings.height, network.settings.width), pixel_file)
    if s.world_size > 1:
        job = job or work / "job"
        history = train_in_processes(network, pixel_file, known, training, checkpoint, job)
    else:
        history = train(
            network, pixels, known, training, checkpoint, after_epoch, pause_at=pause_at
        )
    pixel_file.unlink()
    return Fitted(network, history, seen | TrainedOn.of(rows, examples.dataset, examples.locations))


def _require_custom_used(training: Training) -> None:
    """A misspelt name would leave the function with its default, and a sweep with equal rows."""
    functions = training.own_functions
    taken = {name for function in functions for name in settings_taken(function, training.custom)}
    if functions and (unused := sorted(training.custom.keys() - taken)):
        raise ReidError(
            f"custom.{unused[0]} is no parameter of {' or '.join(functions)}. Rename or remove it."
        )


def _decode_once(examples: Examples, size: Size, path: Path) -> Pixels:
    """Into a memory-mapped file, so that the decoded images need not fit in memory."""
    pixels = np.lib.format.open_memmap(path, "w+", np.uint8, (len(examples.rows), *size, 3))
    with path.open("r+b") as file:  # Writing through the map would meet a full disk as SIGBUS.
        for positions, files in in_chunks(examples.read(examples.rows)):
            for position, image in zip(positions, decode_all(files, size), strict=True):
                file.seek(pixels.offset + position * image.nbytes)
                file.write(image.data)
    return pixels
