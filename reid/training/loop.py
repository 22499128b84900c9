"""The training loop."""

import logging
import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from reid.arrays import Floats, Ints, Pixels
from reid.devices import choose_device, choose_precision
from reid.errors import ReidError
from reid.models.deep.backbones.transformer import unfuse_attention
from reid.models.deep.network import TwoBranch
from reid.models.deep.small_maps import skip_padding, widen_narrow_maps
from reid.progress import Progress
from reid.settings.training import Training
from reid.training import schedules
from reid.training.augment import DRAWS, resized
from reid.training.checkpoint import Checkpoints, History, Position, load_checkpoint
from reid.training.distributed.world import ONE_PROCESS, World
from reid.training.objectives import Supervision, new_objective
from reid.training.optimizer import Updater
from reid.training.sampler import find_sampler, steps_per_epoch
from reid.training.step import Step

log = logging.getLogger(__name__)
# Takes the curves so far, and whom each image counted as in the epoch that has just ended.
AfterEpoch = Callable[[History, Ints], None]
EMBEDDING_BATCH = 128


def train(
    network: TwoBranch,
    pixels: Pixels,
    known: Supervision,
    training: Training,
    checkpoint: Path | None = None,
    after_epoch: AfterEpoch = lambda history, groups: None,
    world: World = ONE_PROCESS,
    pause_at: float = math.inf,
) -> History:
    """Train `network` in place and return a row of curves for each epoch.

    pixels: (N, H, W, 3), which may be a memory map.
    All chance follows from the seed and the numbers of the epoch and the step, so a run that
    resumes from `checkpoint` ends with the weights of one that never stopped. If the next epoch
    would end after the `time.monotonic()` of `pause_at`, it saves and returns with a `done`
    below 1.
    """
    s = training.train
    device = choose_device(s.device)
    log.info("on %s", device)
    step = _new_step(network, training, known, device, world)
    objective, updater = step.objective, Updater(step, step.rate_factors(s), s, step.dtype)
    at = Position()
    if checkpoint and checkpoint.exists():
        at = load_checkpoint(checkpoint, step, updater)
        log.info("resuming after epoch %d and %d steps", len(at.history), at.steps)
    checkpoints = Checkpoints(checkpoint if world.rank == 0 else None, step, updater, s)
    forward = world.synchronised(step, device)

    images, history = _place(pixels, device), at.history
    steps = steps_per_epoch(len(pixels), s.people_per_batch, s.images_per_person)
    sampler = find_sampler(s.sampler, training.custom)
    pace = schedules.Pace(s.epochs * steps, s.budget_minutes, at.done)
    progress = Progress("training", 1, pace.time_spent(s))
    while s.epochs and pace.done < 1:
        epoch, started = len(history), time.monotonic() - at.seconds
        seconds_before = sum(row["seconds"] for row in history)
        rng, linking_rng = np.random.default_rng([training.seed, epoch]).spawn(2)
        if not at.steps:
            size = network.smaller_input(schedules.input_scale(s, pace.done))
            network.keep_patches(1)
            embed = partial(_embed, step, images, size, linking_rng)
            objective.start_epoch(pace.done, embed, linking_rng)
            world.follow_first(objective)  # Rounding can make each process link other tracks.
        groups, image_targets = objective.epoch()
        batches = sampler(groups, s.people_per_batch, s.images_per_person, rng)
        draws = torch.from_numpy(rng.random((*batches.shape, DRAWS), np.float32))
        draws = world.share(draws).to(device)
        positions = world.share(torch.from_numpy(batches)).to(images.device)
        targets = torch.from_numpy(image_targets[batches]).to(device)
        seeds = rng.integers(2**31, size=steps) + world.rank
        sums = torch.tensor(at.sums or [0.0] * len(objective.curves)).to(device)
        for n in range(at.steps, steps):
            rate = schedules.learning_rate(s, pace.done)
            margin = schedules.margin(training.loss, pace.done, s.epochs)
            size = network.smaller_input(schedules.input_scale(s, pace.done))
            network.keep_patches(schedules.kept_patches(s, pace.done))
            torch.manual_seed(seeds[n])  # For dropped patches, and a backbone's dropout.
            batch = resized(images[positions[n]].to(device), size)
            loss, values, vectors = forward(batch, draws[n], targets[n], draws.new_full((), margin))
            sums += values
            updater.step(loss, rate)
            objective.end_step(vectors, targets[n])

            seconds, was_small = (
                world.longest(time.monotonic() - started),
                pace.done < s.small_share,
            )
            pace.advance(epoch * steps + n + 1, seconds_before + seconds)
            if was_small and pace.done >= s.small_share:
                pace.new_input_size()
            progress.advance(pace.time_spent(s) - progress.done, note=f"epoch {epoch + 1}")
            if pace.done >= 1:
                break
            if n + 1 < steps and checkpoints.due():
                checkpoints.save(Position(history, pace.done, n + 1, seconds, sums.tolist()))
        row = dict(zip(objective.curves, (sums / (n + 1)).tolist(), strict=True))
        _require_health(row, epoch)
        seconds = world.longest(time.monotonic() - started)
        schedule = {"margin": margin, "rate": rate, "done": pace.done, "seconds": seconds}
        history.append({"epoch": epoch + 1, **row, **schedule})
        at = Position(history, pace.done)
        last = pace.done >= 1 or time.monotonic() + seconds > pause_at
        if last or not s.checkpoint_minutes or checkpoints.due():
            checkpoints.save(at)
        log.info("epoch %d: %s", epoch + 1, _in_words(row))
        after_epoch(history, groups)
        if last:
            break
    return history


def _new_step(
    network: TwoBranch, training: Training, known: Supervision, device: torch.device, world: World
) -> Step:
    s = training.train
    torch.manual_seed(training.seed)
    torch.backends.cudnn.benchmark = True
    objective = new_objective(known, training, network.heads, network.dim)
    step = Step(network, objective, training.augment, choose_precision(device, s.precision), world)
    step.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    network.freeze(s.frozen_layers)
    if device.type == "cpu":
        if not s.compile:
            skip_padding(network)
        widen_narrow_maps(network)
        unfuse_attention(network)
    if s.compile:
        torch.compiler.reset()  # Or a process that trains several networks runs out of recompiles.
        step.compile(mode="reduce-overhead", fullgraph=True, dynamic=False)
    return step


def _embed(
    step: Step, images: Tensor, size: tuple[int, int], rng: np.random.Generator, wanted: Ints
) -> Floats:
    """In shuffled batches, because each batch is normalised by its own statistics."""
    network, order = step.network, rng.permutation(len(wanted))
    torch.manual_seed(rng.integers(2**31))
    vectors = np.empty((len(wanted), network.heads * network.dim), np.float32)
    for part in np.array_split(order, -(-len(order) // EMBEDDING_BATCH)):
        batch = images[torch.from_numpy(wanted[part])].to(network.mean.device)
        vectors[part] = step.vectors(resized(batch, size)).cpu().numpy()
    return vectors


def _place(pixels: Pixels, device: torch.device) -> Tensor:
    """Keep the images on the GPU if they take less than a third of its free memory."""
    images = torch.from_numpy(pixels)
    if device.type == "cuda" and pixels.nbytes < torch.cuda.mem_get_info(device)[0] / 3:
        return images.to(device)
    return images


def _in_words(row: dict[str, float]) -> str:
    words = f"loss {row['loss']:.2f}"
    if "accuracy" in row:
        words += f", {row['accuracy']:.0%} right"
    if "linked" in row:
        words += f", {row['linked']:.0%} of images linked to another camera"
    return words


def _require_health(row: dict[str, float], epoch: int) -> None:
    if not math.isfinite(row["loss"]):
        raise ReidError(f"The loss became NaN in epoch {epoch + 1}. Lower train.learning_rate.")
    if row["spread"] < 1e-4:
        raise ReidError(
            f"All embeddings collapsed to one point in epoch {epoch + 1}. Check that the images "
            "differ, and lower train.learning_rate or train.weight_decay."
        )
