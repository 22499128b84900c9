"""Accuracy for the time: torchreid trains for so many minutes, and `quick` for half as many."""

import math
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from benchmarks.market import market_examples, market_scores
from benchmarks.measuring import Contest, Measured, isolated, peak_memory
from reid.arrays import Floats
from reid.data.images import open_image
from reid.models.deep.model import NetworkModel
from reid.models.deep.weights import read_weights
from reid.settings.loading import resolve
from reid.training.fit import fit

PEER_RATE = 3e-4  # That of torchreid's own ResNet configuration.


def race(market: Path, minutes: float, model: str, weights: Path, height: int) -> Contest:
    theirs = isolated(_torchreid, market, minutes, model, weights, height)
    ours = isolated(_ours, market, minutes / 2)
    words = f"mAP {ours.answer:.1f} for ours, and {theirs.answer:.1f} for the peer"
    peer = f"torchreid's {model} at {height} × {height // 2}"
    return Contest(
        "Training on Market-1501", peer, ours, theirs, ours.answer >= theirs.answer, words
    )


def _ours(market: Path, minutes: float) -> Measured:
    training = resolve({"train.budget_minutes": minutes, "train.device": "cpu"}).training
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        fitted = fit(market_examples(market), training, Path(folder))
        seconds = time.monotonic() - started
        fitted.save(Path(folder))
        scores = market_scores(market, NetworkModel(Path(folder), "cpu").embed)
    return Measured(seconds, peak_memory(), scores["mAP"])


def _torchreid(market: Path, minutes: float, name: str, weights: Path, height: int) -> Measured:
    """Its own data, model and engine, on a cosine schedule that ends with the time."""
    import torchreid

    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as root:
        Path(root, "market1501").mkdir()
        Path(root, "market1501", "Market-1501-v15.09.15").symlink_to(market.resolve())
        data = torchreid.data.ImageDataManager(
            root,
            "market1501",
            height=height,
            width=height // 2,
            transforms=["random_flip", "random_crop", "random_erase"],
            batch_size_train=64,
            train_sampler="RandomIdentitySampler",
            workers=0,
            use_gpu=False,
        )
        model = torchreid.models.build_model(name, data.num_train_pids, "triplet", False, False)
        missing, _ = model.load_state_dict(read_weights(weights), strict=False)
        if unloaded := [key for key in missing if not key.startswith("classifier")]:
            raise ValueError(f"{weights} lacks {', '.join(unloaded[:5])}")
        optimizer = torchreid.optim.build_optimizer(model, "amsgrad", PEER_RATE)
        engine = torchreid.engine.ImageTripletEngine(data, model, optimizer, use_gpu=False)
        seconds = _train_for(engine, data.train_loader, optimizer, 60 * minutes)

    @torch.inference_mode()
    def embed(files: Sequence[bytes]) -> Floats:
        images = torch.stack([data.transform_te(open_image(file)) for file in files])
        return torch.nn.functional.normalize(model.eval()(images)).numpy()

    return Measured(seconds, peak_memory(), market_scores(market, embed)["mAP"])


def _train_for(engine: Any, loader: Any, optimizer: torch.optim.Optimizer, seconds: float) -> float:
    started = time.monotonic()
    while True:
        for batch in loader:
            if (spent := time.monotonic() - started) > seconds:
                return spent
            optimizer.param_groups[0]["lr"] = (
                PEER_RATE * (1 + math.cos(math.pi * spent / seconds)) / 2
            )
            engine.forward_backward(batch)
