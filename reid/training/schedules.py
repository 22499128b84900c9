"""How far training has come, and the learning rate and the margin as pure functions of that."""

import math

from reid.settings.training import LossSettings, TrainSettings

STARTING_STEPS = 3


class Pace:
    """The share of the schedule that is done: by steps, or by the time budget if that is ahead.

    The first steps on each size of input may include compiling. What they take comes off the
    budget, but does not move the schedule. The share never falls.
    """

    def __init__(self, steps: int, budget_minutes: float | None, done: float = 0) -> None:
        self.steps, self.budget, self.done = steps, 60 * (budget_minutes or math.inf), done
        self._taken, self._start = 0, (0.0, done)
        self._by_clock = False

    def new_input_size(self) -> None:
        self._taken = 0

    def advance(self, step: int, seconds: float) -> None:
        """Training has now taken `step` steps and `seconds` in all."""
        self._taken += 1
        if self._taken <= STARTING_STEPS:
            self._start = seconds, self.done
        began, done_then = self._start
        if seconds >= self.budget:
            self.done = 1
            return
        by_time = done_then + (1 - done_then) * (seconds - began) / (self.budget - began)
        self.done, self._by_clock = max(step / self.steps, by_time), by_time > step / self.steps

    def time_spent(self, settings: TrainSettings) -> float:
        """The share of the run's time that lies behind."""
        return self.done if self._by_clock else work_done(settings, self.done)


def learning_rate(settings: TrainSettings, done: float) -> float:
    """The rate when a share `done` of the schedule lies behind."""
    if done < settings.warmup:
        factor = 0.04 + 0.96 * done / settings.warmup
    elif settings.schedule == "cosine":
        factor = (1 + math.cos(math.pi * (done - settings.warmup) / (1 - settings.warmup))) / 2
    else:
        factor = 0.1 ** ((done >= 0.7) + (done >= 0.9))
    return settings.learning_rate * factor


def input_scale(settings: TrainSettings, done: float) -> float:
    """The size of the training images, against that of the network's input."""
    return settings.small_scale if done < settings.small_share else 1


def kept_patches(settings: TrainSettings, done: float) -> float:
    """The share of each image's patches that a transformer sees."""
    return settings.small_patches if done < settings.small_share else 1


def work_done(settings: TrainSettings, done: float) -> float:
    """The share of the arithmetic that lies behind. Steps on small images take less."""
    cost = settings.small_scale**2 * settings.small_patches
    early, late = min(done, settings.small_share), max(done - settings.small_share, 0)
    return (cost * early + late) / (cost * settings.small_share + 1 - settings.small_share)


def margin(settings: LossSettings, done: float, epochs: int) -> float:
    """The paper's k · epoch + b, with k set by the margin of the last epoch."""
    grows = settings.growing_margin
    if not (settings.metric == "adaptive" if grows is None else grows):
        return settings.margin
    epoch = int(done * epochs + 1e-9)
    return settings.margin + (settings.final_margin - settings.margin) * epoch / max(epochs - 1, 1)
