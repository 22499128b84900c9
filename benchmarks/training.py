"""The time of a training epoch, against a plain loop. The first epoch warms both up."""

import tempfile
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks import plain
from benchmarks.market import market_examples, market_rows
from benchmarks.measuring import Contest, Measured, isolated, peak_memory
from reid.arrays import Ints
from reid.settings.loading import resolve
from reid.settings.recipes import Changes
from reid.settings.training import Training
from reid.training.fit import fit
from reid.training.loop import History
from reid.training.memory import keep_freed_memory
from reid.training.sampler import steps_per_epoch

EPOCHS = 3


def throughput(market: Path, changes: Changes, people: int | None) -> Contest:
    if resolve(changes).loss.classifier == "proxies":  # The plain loop has none.
        changes = {**changes, "loss.classifier": "cosine"}
    # Both drop a transformer's patches, in every timed epoch. Neither shrinks the images.
    steady = {"train.epochs": EPOCHS, "train.small_share": 0.999, "train.small_scale": 1}
    training = resolve(changes | steady).training
    rows, s = market_rows(market, "train", people=people), training.train
    ours = isolated(_ours, market, people, training)
    theirs = isolated(_plain, list(rows.path), pd.factorize(rows.person_id)[0], training)
    batch = s.people_per_batch, s.images_per_person
    images = steps_per_epoch(len(rows), *batch) * batch[0] * batch[1]
    rates = f"{images / ours.seconds:.0f} and {images / theirs.seconds:.0f} images a second"
    # The two draw different augmentations, so their losses are close and not equal.
    agree = abs(ours.answer - theirs.answer) < 0.1 * theirs.answer
    words = f"a last loss of {ours.answer:.2f} and {theirs.answer:.2f}"
    work = f"An epoch of {images:,} images ({rates})"
    return Contest(work, "a plain loop", ours, theirs, agree, words)


def _ours(market: Path, people: int | None, training: Training) -> Measured:
    keep_freed_memory()  # As the stage does.
    with tempfile.TemporaryDirectory() as work:
        return _measured(fit(market_examples(market, people), training, Path(work)).history)


def _plain(paths: list[Path], labels: Ints, training: Training) -> Measured:
    return _measured(plain.train(paths, labels, training))


def _measured(history: History) -> Measured:
    return Measured(
        median(row["seconds"] for row in history[1:]), peak_memory(), history[-1]["loss"]
    )
