"""Accuracy for the time: torchreid trains for so many minutes, and we for at most half."""

import tempfile
import time
from pathlib import Path

from benchmarks.market import MARKET, market_split, scores_of_rows
from benchmarks.measuring import Contest, Measured, isolated, peak_memory
from benchmarks.peer import Peer, train_peer
from reid.data.listing import read_from_disk
from reid.models.deep.model import NetworkModel
from reid.settings.loading import resolve
from reid.training.fit import Examples, fit

# Changes to `small`, for a network as small as the peer's. Proxies need few epochs.
SHORT_RUN = {
    "recipe": "small",
    "network.backbone": "resnet16",
    "train.epochs": 6,
    "train.learning_rate": 7e-4,
    "train.small_share": 0.5,
    "train.device": "cpu",
}


def race(market: Path, peer: Peer, minutes: float) -> Contest:
    theirs = isolated(train_peer, market, peer, minutes, "test")
    ours = isolated(_ours, market, minutes / 2)
    words = "; ".join(
        f"{name} {ours.answer[name]:.1f} for ours, and {theirs.answer[name]:.1f} for the peer"
        for name in ("mAP", "rank1")
    )
    reached = ours.answer["mAP"] >= theirs.answer["mAP"]
    return Contest("Training on Market-1501", str(peer), ours, theirs, reached, words)


def _ours(market: Path, minutes: float) -> Measured:
    settings = resolve({**MARKET, **SHORT_RUN, "train.budget_minutes": minutes})
    training, scored = market_split(market, "test")
    examples = Examples(training, read_from_disk, "market1501")
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        fitted = fit(examples, settings.training, Path(folder))
        seconds = time.monotonic() - started
        fitted.save(Path(folder))
        scores = scores_of_rows(scored, NetworkModel(Path(folder), "cpu").embed)
    return Measured(seconds, peak_memory(), scores)
