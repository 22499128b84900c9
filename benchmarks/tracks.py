"""Training from tracks on Market-1501, with the hidden ids used only to watch the links."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.market import MARKET, market_split, scores_of_rows
from reid.arrays import Ints
from reid.data.datasets import open_dataset
from reid.data.listing import read_from_disk
from reid.data.without_labels import hide_labels
from reid.linking.groups import LinkQuality
from reid.models.deep.model import NetworkModel
from reid.settings.dataset import DatasetSettings
from reid.settings.loading import resolve
from reid.settings.recipes import Changes
from reid.training.fit import Examples, fit
from reid.training.loop import History


def as_tracks(rows: pd.DataFrame, labels: str = "tracks") -> pd.DataFrame:
    """These rows as `dataset.labels` leaves them."""
    if labels == "people":
        return rows
    market = open_dataset(DatasetSettings(name="market1501"))
    return hide_labels(rows, market.tracks(rows) if labels == "tracks" else None)


def quality_of(groups: Ints, truth: pd.DataFrame) -> LinkQuality:
    """An image that training has left out, as -1, is a group of its own."""
    return LinkQuality.of(np.where(groups < 0, -1 - np.arange(len(groups)), groups), truth)


def train_and_watch(
    market: Path, changes: Changes, times: bool, keep: Path | None, show: Callable[[str], None]
) -> None:
    """Trains as `dvc repro` does under these changes to `quick`, and scores on the same people."""
    settings = resolve({**MARKET, **changes})
    labels, score_on = settings.dataset.labels, settings.dataset.score_on
    truth, scored = market_split(market, score_on)
    rows = as_tracks(truth, labels)
    if not times:
        rows = rows.assign(time=float("nan"))

    def watch(history: History, groups: Ints) -> None:
        links = quality_of(groups, truth)
        show(f"epoch {len(history)}: {links.precision:.0f}% right, {links.recall:.0f}% found")

    started = time.process_time()
    with tempfile.TemporaryDirectory() as scratch:
        examples = Examples(rows, read_from_disk, "market1501")
        fitted = fit(examples, settings.training, Path(scratch), after_epoch=watch)
        minutes = (time.process_time() - started) / 60
        fitted.save(folder := keep or Path(scratch, "model"))
        scores = scores_of_rows(scored, NetworkModel(folder).embed)
    show(f"{labels}, {score_on} people: {scores['text']}, after {minutes:.1f} processor minutes")
