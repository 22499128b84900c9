"""Stage: train the network, once for each of its trials."""

import logging
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from reid.arrays import Pixels
from reid.data.image_table import ImageTable
from reid.data.images import Size, decode_all
from reid.data.splits import Split
from reid.deep.device import choose_device
from reid.deep.model import NetworkModel, load_network, save_network
from reid.deep.sampler import require_people
from reid.deep.settings import Training
from reid.deep.team_training import train_in_team
from reid.deep.trainer import History, train
from reid.deep.weights import new_network
from reid.embedding import embed_all, in_chunks
from reid.retrieval.labels import Labels
from reid.retrieval.threshold import calibrate
from reid.storage import atomic
from reid.tasks import paths, tracking
from reid.tasks.plan import Plan
from reid.tasks.registry import model_folder
from reid.trained_on import TrainedOn

log = logging.getLogger(__name__)
METHOD, PIXELS = "two_branch", "pixels.npy"


def run(plan: Plan) -> None:
    training, split = Training(**plan.settings["training"]), Split.read(paths.SPLITS)
    if training.train.refit is False:
        split = replace(split, refit=False)
    rows = split.fitting(0)
    if training.train.epochs:
        require_people(rows.person_id.nunique(), len(rows), training.train.people_per_batch)
    log.info("on %s", choose_device(training.train.device))
    key = plan.key(paths.SPLITS)
    work = paths.checkpoints(key)
    work.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(work / "lock"),
        tracking.method_run(key, METHOD, plan.settings["label"], split.protocol) as run,
        atomic(paths.model(METHOD)) as models,
    ):
        for trial in split.trials[: training.train.trials]:
            folder = models / paths.model(METHOD, trial).relative_to(paths.model(METHOD))
            curves = run.log_curves if trial == 0 else lambda history: None
            _train_trial(training, split, trial, key, work, folder, curves)


def _train_trial(
    training: Training, split: Split, trial: int, key: str, work: Path, folder: Path,
    curves: Callable[[History], None],
) -> None:  # fmt: skip
    s, table, dataset = training.train, ImageTable(paths.IMAGES), split.protocol.dataset
    if s.start_from:
        with model_folder(s.start_from) as parent:
            network, seen = load_network(parent), TrainedOn.read(parent)
    else:
        network, seen = new_network(training), TrainedOn()
    history: History = []
    if s.epochs:
        rows = split.fitting(trial)
        size = (network.settings.height, network.settings.width)
        pixels = _decode_once(table, rows, size, work / PIXELS)
        labels = Labels.of(rows, split.protocol.rule).person
        checkpoint = work / f"trial-{trial}.safetensors"
        if s.team_size > 1:
            jobs = paths.home() / paths.JOBS
            history = train_in_team(network, work / PIXELS, labels, training, checkpoint, jobs)
        else:
            history = train(network, pixels, labels, training, checkpoint, curves)
        seen |= TrainedOn.of(rows, dataset, paths.source_places())
    # Timings would make equal models differ, and everything after them stale.
    history = [{k: v for k, v in row.items() if k not in ("seconds", "done")} for row in history]
    card = replace(save_network(network, folder), key=key, history=history)
    seen.write(folder)

    rows = split.rows[split.rows.trial == trial]
    rows = rows[(rows.subset == "validation") & ~seen.knows(rows, dataset, paths.source_places())]
    model = NetworkModel(folder, s.device, s.precision)
    vectors = embed_all(model.embed, table.read(rows.image_id), len(rows), "calibrating")
    threshold = calibrate(vectors, Labels.of(rows, split.protocol.rule))
    replace(card, threshold=asdict(threshold) if threshold else None).write(folder)


def _decode_once(table: ImageTable, rows: pd.DataFrame, size: Size, path: Path) -> Pixels:
    """Into a memory-mapped file, so that the decoded images need not fit in memory."""
    pixels = np.lib.format.open_memmap(path, "w+", np.uint8, (len(rows), *size, 3))
    with path.open("r+b") as file:  # Writing through the map would meet a full disk as SIGBUS.
        for positions, files in in_chunks(table.read(rows.image_id)):
            for position, image in zip(positions, decode_all(files, size), strict=True):
                file.seek(pixels.offset + position * image.nbytes)
                file.write(image.data)
    return pixels
