"""The training loop."""

import logging
import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from reid.arrays import Ints, Pixels
from reid.deep import schedules
from reid.deep.augment import DRAWS
from reid.deep.checkpoint import load_checkpoint, save_checkpoint
from reid.deep.device import choose_device, is_mixed
from reid.deep.network import TwoBranch
from reid.deep.objective import CURVES
from reid.deep.optimizer import new_optimizer
from reid.deep.sampler import epoch_batches, steps_per_epoch
from reid.deep.settings import Training, TrainSettings
from reid.deep.small_maps import skip_padding
from reid.deep.step import Step
from reid.deep.team import ALONE, Team
from reid.errors import ReidError
from reid.progress import Progress

log = logging.getLogger(__name__)
History = list[dict[str, float]]


def train(
    network: TwoBranch,
    pixels: Pixels,
    labels: Ints,
    training: Training,
    checkpoint: Path | None = None,
    after_epoch: Callable[[History], None] = lambda history: None,
    team: Team = ALONE,
    save_every: int = 1,
) -> History:
    """Train `network` in place and return a row of curves for each epoch.

    pixels: (N, H, W, 3), which may be a memory map. labels: (N,), from 0 without gaps.
    All chance in an epoch follows from the seed and the epoch's number, so a run that resumes
    from `checkpoint` ends with the weights of one that never stopped.
    """
    s = training.train
    device = choose_device(s.device)
    torch.manual_seed(training.seed)
    torch.backends.cudnn.benchmark = True
    step = Step(network, training, int(labels.max()) + 1, is_mixed(device, s.precision), team)
    step.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    network.freeze(s.frozen_layers)
    if device.type == "cpu" and not step.mixed and not s.compile:
        skip_padding(network)
    optimizer = new_optimizer(step, s)
    history: History = []
    if checkpoint and checkpoint.exists():
        history = load_checkpoint(checkpoint, step, optimizer)
        log.info("resuming after epoch %d", len(history))
    if s.compile:
        step.compile(mode="reduce-overhead", fullgraph=True, dynamic=False)
    forward = team.synchronised(step, device)

    images = _place(pixels, device)
    steps = steps_per_epoch(len(labels), s.people_per_batch, s.images_per_person)
    progress = Progress("training", s.epochs * steps, len(history) * steps)
    while (epoch := len(history)) < (epochs := _affordable_epochs(s, history)):
        started, seconds_left = time.monotonic(), _seconds_left(s, history)
        progress.total = epochs * steps
        rng = np.random.default_rng([training.seed, epoch])
        batches = epoch_batches(labels, s.people_per_batch, s.images_per_person, rng)
        draws = torch.from_numpy(rng.random((*batches.shape, DRAWS), np.float32))
        positions = team.share(torch.from_numpy(batches)).to(images.device)
        draws, targets = team.share(draws).to(device), torch.from_numpy(labels[batches]).to(device)
        margin = schedules.margin(training.loss, epoch, epochs)
        margins = torch.full((steps,), margin, device=device)
        curves = []
        for n in range(steps):
            rate = schedules.learning_rate(s, (epoch * steps + n) / (epochs * steps))
            optimizer.param_groups[0]["lr"] = rate
            optimizer.zero_grad()
            loss, values = forward(
                images[positions[n]].to(device), draws[n], targets[n], margins[n]
            )
            curves.append(values.clone())  # A CUDA graph reuses the memory of its outputs.
            loss.backward()
            optimizer.step()
            progress.advance(note=f"epoch {epoch + 1} of {epochs}")
            if s.budget_minutes and team.longest(time.monotonic() - started) > seconds_left:
                break
        row = dict(zip(CURVES, torch.stack(curves).mean(0).tolist(), strict=True))
        _require_health(row, epoch)
        seconds = team.longest(time.monotonic() - started)
        history.append(
            {"epoch": epoch + 1, **row, "margin": margin, "rate": rate, "seconds": seconds}
        )
        if checkpoint and team.rank == 0 and len(history) % save_every == 0:
            save_checkpoint(checkpoint, step, optimizer, history)
        log.info("epoch %d: loss %.2f, %.0f%% right", epoch + 1, row["loss"], 100 * row["accuracy"])
        after_epoch(history)
    return history


def _place(pixels: Pixels, device: torch.device) -> Tensor:
    """Keep the images on the GPU if they take less than a third of its free memory."""
    images = torch.from_numpy(pixels)
    if device.type == "cuda" and pixels.nbytes < torch.cuda.mem_get_info(device)[0] / 3:
        return images.to(device)
    return images


def _seconds_left(s: TrainSettings, history: History) -> float:
    return 60 * (s.budget_minutes or math.inf) - sum(row["seconds"] for row in history)


def _affordable_epochs(s: TrainSettings, history: History) -> int:
    """Under a time budget the whole schedule shrinks, so that the rate still ends low."""
    if s.budget_minutes is None or not history:
        return s.epochs
    return min(s.epochs, len(history) + int(_seconds_left(s, history) / history[-1]["seconds"]))


def _require_health(row: dict[str, float], epoch: int) -> None:
    if not math.isfinite(row["loss"]):
        raise ReidError(f"The loss became NaN in epoch {epoch + 1}. Lower train.learning_rate.")
    if row["spread"] < 1e-4:
        raise ReidError(
            f"All embeddings collapsed to one point in epoch {epoch + 1}. Check that the images "
            "differ, and lower train.learning_rate or train.weight_decay."
        )
