"""Training with torchreid's own data, model and engine, for a given time."""

import math
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from benchmarks.market import market_split, scores_of_rows
from benchmarks.measuring import Measured, peak_memory
from reid.arrays import Floats
from reid.data.images import open_image
from reid.models.deep.weights import read_checkpoint


@dataclass(frozen=True)
class Peer:
    """A configuration of torchreid. `weights` are its model's, from ImageNet.

    `loss` is softmax, or triplet for softmax and TriHard together, on P×K batches.
    """

    model: str
    weights: Path
    loss: str
    height: int
    batch: int
    rate: float

    def __str__(self) -> str:
        size = f"{self.height} × {self.height // 2}"
        steps = f"batches of {self.batch} at a rate of {self.rate:g}"
        return f"torchreid's {self.model} with {self.loss} at {size}, in {steps}"


def train_peer(market: Path, peer: Peer, minutes: float, score_on: str) -> Measured:
    """The answer is its scores."""
    import torchreid

    sampler, engine_class = {
        "softmax": ("RandomSampler", torchreid.engine.ImageSoftmaxEngine),
        "triplet": ("RandomIdentitySampler", torchreid.engine.ImageTripletEngine),
    }[peer.loss]
    training, scored = market_split(market, score_on)
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as root:
        _lay_out(Path(root), market, training)
        data = torchreid.data.ImageDataManager(
            root,
            "market1501",
            height=peer.height,
            width=peer.height // 2,
            transforms=["random_flip", "random_crop", "random_erase"],
            batch_size_train=peer.batch,
            train_sampler=sampler,
            workers=0,
            use_gpu=False,
        )
        people = data.num_train_pids
        model = torchreid.models.build_model(peer.model, people, peer.loss, False, False)
        missing, _ = model.load_state_dict(read_checkpoint(peer.weights).backbone, strict=False)
        if unloaded := [key for key in missing if not key.startswith("classifier")]:
            raise ValueError(f"{peer.weights} lacks {', '.join(unloaded[:5])}")
        optimizer = torchreid.optim.build_optimizer(model, "amsgrad", peer.rate)
        engine = engine_class(data, model, optimizer, use_gpu=False)
        seconds = _train_for(engine, data.train_loader, peer.rate, 60 * minutes)

    @torch.inference_mode()
    def embed(files: Sequence[bytes]) -> Floats:
        images = torch.stack([data.transform_te(open_image(file)) for file in files])
        return torch.nn.functional.normalize(model.eval()(images)).numpy()

    return Measured(seconds, peak_memory(), scores_of_rows(scored, embed))


def _lay_out(root: Path, market: Path, training: pd.DataFrame) -> None:
    """Market-1501 where torchreid looks for it, with only these training images."""
    folder = root / "market1501" / "Market-1501-v15.09.15"
    (folder / "bounding_box_train").mkdir(parents=True)
    for path in map(Path, training.path):
        (folder / "bounding_box_train" / path.name).symlink_to(path.resolve())
    for name in ("query", "bounding_box_test"):
        (folder / name).symlink_to((market / name).resolve())


def _train_for(engine: Any, loader: Any, rate: float, seconds: float) -> float:
    """On a cosine schedule that ends with the time."""
    started = time.monotonic()
    while True:
        for batch in loader:
            if (spent := time.monotonic() - started) > seconds:
                return spent
            share = (1 + math.cos(math.pi * spent / seconds)) / 2
            engine.optimizer.param_groups[0]["lr"] = rate * share
            engine.forward_backward(batch)
