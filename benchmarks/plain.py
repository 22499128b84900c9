"""The peer for the network: eager PyTorch under autocast, with a DataLoader, as most write it."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from reid.arrays import Ints
from reid.cores import usable_cores
from reid.devices import autocast, choose_device, choose_precision
from reid.models.deep.model import load_network
from reid.models.deep.weights import new_network
from reid.settings.training import Training
from reid.training import schedules
from reid.training.distributed.world import ONE_PROCESS
from reid.training.loop import History
from reid.training.objectives.labelled import LabelledObjective
from reid.training.optimizer import new_optimizer, weight_groups
from reid.training.sampler import epoch_batches
from reid.training.step import Step


class Files(Dataset[tuple[Tensor, int]]):
    def __init__(self, paths: Sequence[Path], *steps: Any) -> None:
        self.paths, self.transform = paths, transforms.Compose(steps)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.open(self.paths[index]).convert("RGB")), index


def embed(model: Path, paths: Sequence[Path], device: str) -> NDArray[np.float32]:
    network = load_network(model).to(place := choose_device(device))
    size = (network.settings.height, network.settings.width)
    files = Files(paths, transforms.Resize(size), transforms.ToTensor())
    with torch.no_grad(), autocast(place, choose_precision(place, "auto")):
        batches = _loader(files, place, batch_size=64)
        return torch.cat([network.embed(_input(x, place)).cpu() for x, _ in batches]).numpy()


def train(paths: Sequence[Path], labels: Ints, training: Training) -> History:
    """The same network, frozen layers, batches, losses and rates as `reid.training.loop.train`."""
    s, a, device = training.train, training.augment, choose_device(training.train.device)
    torch.backends.cudnn.benchmark = True
    network = new_network(training).to(device)
    network.freeze(s.frozen_layers)
    objective = LabelledObjective(training.loss, network.heads, network.dim, labels).to(device)
    step = Step(network, objective, a, torch.float32, ONE_PROCESS)
    optimizer = new_optimizer(weight_groups(step, step.rate_factors(s), s), s)
    mixed = choose_precision(device, s.precision)
    size, grey = (training.network.height, training.network.width), network.mean.cpu()
    files = Files(
        paths,
        transforms.Resize(size),
        transforms.RandomHorizontalFlip(a.flip),
        transforms.RandomCrop(size, round(a.shift * size[1]), fill=tuple(grey.int().tolist())),
        transforms.ColorJitter(a.jitter, a.jitter),
        transforms.ToTensor(),
        transforms.RandomErasing(a.erase, (0.02, 0.4), value=(grey / 255).tolist()),
    )
    generators = [np.random.default_rng([training.seed, epoch]) for epoch in range(s.epochs)]
    epochs = [epoch_batches(labels, s.people_per_batch, s.images_per_person, g) for g in generators]
    batches = iter(_loader(files, device, batch_sampler=np.concatenate(epochs).tolist()))
    history, steps, targets = [], len(epochs[0]), torch.from_numpy(labels)
    for epoch in range(s.epochs):
        started, total = time.monotonic(), 0.0
        for n in range(steps):
            x, index = next(batches)
            done = (epoch * steps + n) / (s.epochs * steps)
            for group in optimizer.param_groups:
                group["lr"] = group["factor"] * schedules.learning_rate(s, done)
            margin = schedules.margin(training.loss, done, s.epochs)
            network.keep_patches(schedules.kept_patches(s, done))
            with autocast(device, mixed):
                branches = network(_input(x, device))
            loss, _ = objective(branches, targets[index].to(device), margin)
            optimizer.zero_grad()
            loss.backward()
            if s.clip_norm:
                torch.nn.utils.clip_grad_norm_(step.parameters(), s.clip_norm)
            optimizer.step()
            total += loss.item()
        history.append({"loss": total / steps, "seconds": time.monotonic() - started})
    return history


def _loader(files: Files, device: torch.device, **batching: Any) -> DataLoader[Any]:
    workers, pinned = max(usable_cores() // 2, 1), device.type == "cuda"
    return DataLoader(
        files, num_workers=workers, pin_memory=pinned, multiprocessing_context="fork", **batching
    )


def _input(batch: Tensor, device: torch.device) -> Tensor:
    """The network's axes and range, over the loader's usual NCHW memory."""
    return 255 * batch.to(device, non_blocking=True).permute(0, 2, 3, 1)
