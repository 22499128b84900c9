"""Training from tracks on Market-1501, with the hidden ids used only to watch the links."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.market import MARKET, market_split, scores_of_rows
from benchmarks.measuring import Measured, isolated, timed
from reid.arrays import Ints
from reid.data.datasets import open_dataset
from reid.data.hiding import hide_labels
from reid.data.listing import read_from_disk
from reid.data.tracks import Tracks
from reid.models.deep.model import NetworkModel
from reid.settings.dataset import DatasetSettings
from reid.settings.loading import resolve
from reid.settings.recipes import Changes
from reid.training.fit import Examples, fit
from reid.training.linking import link_tracks
from reid.training.loop import History


def as_tracks(rows: pd.DataFrame, labels: str = "tracks") -> pd.DataFrame:
    """These rows as `dataset.labels` leaves them."""
    if labels == "people":
        return rows
    market = open_dataset(DatasetSettings(name="market1501"))
    return hide_labels(rows, market.tracks(rows) if labels == "tracks" else None)


def train_and_watch(
    market: Path, changes: Changes, keep: Path | None, show: Callable[[str], None]
) -> None:
    """Trains as `dvc repro` does under these changes to `quick`, and scores on the same people."""
    settings = resolve({**MARKET, **changes})
    labels, score_on = settings.dataset.labels, settings.dataset.score_on
    truth, scored = market_split(market, score_on)

    def watch(history: History, groups: Ints) -> None:
        precision, recall = link_quality(groups, truth)
        show(f"epoch {len(history)}: {precision:.0%} of links are right, {recall:.0%} are found")

    started = time.process_time()
    with tempfile.TemporaryDirectory() as scratch:
        examples = Examples(as_tracks(truth, labels), read_from_disk, "market1501")
        fitted = fit(examples, settings.training, Path(scratch), after_epoch=watch)
        minutes = (time.process_time() - started) / 60
        fitted.save(folder := keep or Path(scratch, "model"))
        scores = scores_of_rows(scored, NetworkModel(folder).embed)
    figures = f"mAP {scores['mAP']:.1f} and rank-1 {scores['rank1']:.1f} on the {score_on} people"
    show(f"{labels}: {figures}, after {minutes:.1f} processor minutes")


def link_quality(groups: Ints, truth: pd.DataFrame) -> tuple[float, float]:
    """Precision and recall over the pairs of images from two cameras."""
    rows = truth.assign(group=np.where(groups < 0, -1 - np.arange(len(groups)), groups))

    def pairs(*columns: str) -> float:
        together, on_one_camera = (
            (rows.groupby([*columns, *more]).size() ** 2).sum() for more in ([], ["camera_id"])
        )
        return float(together - on_one_camera)

    right = pairs("group", "person_id")
    return right / max(pairs("group"), 1), right / pairs("person_id")


def linking(count: int) -> str:
    measured = isolated(_link, count)
    return f"Linking {count:,} tracks of 768 numbers: {measured}; {measured.answer:,} groups"


def _link(count: int) -> Measured:
    """Each generated person has about seven tracks, on six cameras."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((count, 768), np.float32)
    who, camera = rng.integers(count // 7, size=count), rng.integers(6, size=count)
    vectors += rng.standard_normal((count // 7, 768), np.float32)[who]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nobody, no_pairs = np.full(count, -1), np.empty((0, 2), np.int64)
    times = 10.0 * who + rng.normal(60 * camera, 30)
    tracks = Tracks(np.arange(count).repeat(2), camera, nobody, no_pairs, times, camera)
    threshold = resolve({}).loss.link_threshold
    return timed(lambda: link_tracks(vectors, tracks, threshold), answer=lambda g: g.max() + 1)
