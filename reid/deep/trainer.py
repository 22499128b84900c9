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
from reid.deep.augment import DRAWS, resized
from reid.deep.checkpoint import load_checkpoint, save_checkpoint
from reid.deep.device import choose_device, choose_precision
from reid.deep.network import TwoBranch
from reid.deep.objective import CURVES
from reid.deep.optimizer import Updater
from reid.deep.sampler import epoch_batches, steps_per_epoch
from reid.deep.settings import Training
from reid.deep.small_maps import skip_padding, widen_narrow_maps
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
    pause_at: float = math.inf,
) -> History:
    """Train `network` in place and return a row of curves for each epoch.

    pixels: (N, H, W, 3), which may be a memory map. labels: (N,), from 0 without gaps.
    All chance in an epoch follows from the seed and the epoch's number, so a run that resumes
    from `checkpoint` ends with the weights of one that never stopped. If the next epoch would end
    after the `time.monotonic()` of `pause_at`, it saves and returns with a `done` below 1.
    """
    s = training.train
    device = choose_device(s.device)
    step = _new_step(network, training, int(labels.max()) + 1, device, team)
    updater = Updater(step, step.head(), s, step.dtype)
    history: History = []
    if checkpoint and checkpoint.exists():
        history = load_checkpoint(checkpoint, step, updater)
        log.info("resuming after epoch %d", len(history))
    forward = team.synchronised(step, device)

    images, small_size = _place(pixels, device), network.smaller_input(s.small_scale)
    steps = steps_per_epoch(len(labels), s.people_per_batch, s.images_per_person)
    pace = schedules.Pace(s.epochs * steps, s.budget_minutes, history[-1]["done"] if history else 0)
    progress, saved = Progress("training", 1, pace.done), time.monotonic()
    while s.epochs and pace.done < 1:
        epoch, started = len(history), time.monotonic()
        seconds_before = sum(row["seconds"] for row in history)
        rng = np.random.default_rng([training.seed, epoch])
        batches = epoch_batches(labels, s.people_per_batch, s.images_per_person, rng)
        draws = torch.from_numpy(rng.random((*batches.shape, DRAWS), np.float32))
        torch.manual_seed(rng.integers(2**31) + team.rank)  # For a backbone's dropout.
        positions = team.share(torch.from_numpy(batches)).to(images.device)
        draws, targets = team.share(draws).to(device), torch.from_numpy(labels[batches]).to(device)
        curves = []
        for n in range(steps):
            rate = schedules.learning_rate(s, pace.done)
            margin = schedules.margin(training.loss, pace.done, s.epochs)
            batch = images[positions[n]].to(device)
            if pace.done < s.small_share:
                batch = resized(batch, small_size)
            loss, values = forward(batch, draws[n], targets[n], draws.new_full((), margin))
            curves.append(values.clone())  # A CUDA graph reuses the memory of its outputs.
            updater.step(loss, rate)
            seconds = team.longest(time.monotonic() - started)
            pace.advance(epoch * steps + n + 1, seconds_before + seconds)
            progress.advance(pace.done - progress.done, note=f"epoch {epoch + 1}")
            if pace.done >= 1:
                break
        row = dict(zip(CURVES, torch.stack(curves).mean(0).tolist(), strict=True))
        _require_health(row, epoch)
        seconds = team.longest(time.monotonic() - started)
        schedule = {"margin": margin, "rate": rate, "done": pace.done, "seconds": seconds}
        history.append({"epoch": epoch + 1, **row, **schedule})
        last = pace.done >= 1 or time.monotonic() + seconds > pause_at
        due = last or time.monotonic() - saved >= 60 * s.checkpoint_minutes
        if checkpoint and team.rank == 0 and due:
            save_checkpoint(checkpoint, step, updater, history)
            saved = time.monotonic()
        log.info("epoch %d: loss %.2f, %.0f%% right", epoch + 1, row["loss"], 100 * row["accuracy"])
        after_epoch(history)
        if last:
            break
    return history


def _new_step(
    network: TwoBranch, training: Training, people: int, device: torch.device, team: Team
) -> Step:
    s = training.train
    torch.manual_seed(training.seed)
    torch.backends.cudnn.benchmark = True
    step = Step(network, training, people, choose_precision(device, s.precision), team)
    step.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    network.freeze(s.frozen_layers)
    if device.type == "cpu" and step.dtype != torch.float32:
        widen_narrow_maps(network)
    if s.compile:
        torch.compiler.reset()  # Or a process that trains several networks runs out of recompiles.
        step.compile(mode="reduce-overhead", fullgraph=True, dynamic=False)
    elif device.type == "cpu":
        skip_padding(network)
    return step


def _place(pixels: Pixels, device: torch.device) -> Tensor:
    """Keep the images on the GPU if they take less than a third of its free memory."""
    images = torch.from_numpy(pixels)
    if device.type == "cuda" and pixels.nbytes < torch.cuda.mem_get_info(device)[0] / 3:
        return images.to(device)
    return images


def _require_health(row: dict[str, float], epoch: int) -> None:
    if not math.isfinite(row["loss"]):
        raise ReidError(f"The loss became NaN in epoch {epoch + 1}. Lower train.learning_rate.")
    if row["spread"] < 1e-4:
        raise ReidError(
            f"All embeddings collapsed to one point in epoch {epoch + 1}. Check that the images "
            "differ, and lower train.learning_rate or train.weight_decay."
        )
