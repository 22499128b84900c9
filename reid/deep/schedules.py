"""The learning rate and the margin, as pure functions of how far training has come."""

import math

from reid.deep.settings import LossSettings, TrainSettings


def learning_rate(settings: TrainSettings, done: float) -> float:
    """The rate when a share `done` of all steps lies behind."""
    if done < settings.warmup:
        factor = 0.04 + 0.96 * done / settings.warmup
    elif settings.schedule == "cosine":
        factor = (1 + math.cos(math.pi * (done - settings.warmup) / (1 - settings.warmup))) / 2
    else:
        factor = 0.1 ** ((done >= 0.7) + (done >= 0.9))
    return settings.learning_rate * factor


def margin(settings: LossSettings, epoch: int, epochs: int) -> float:
    """The paper's k · epoch + b, with k set by the margin of the last epoch."""
    grows = settings.growing_margin
    if not (settings.metric == "adaptive" if grows is None else grows):
        return settings.margin
    return settings.margin + (settings.final_margin - settings.margin) * epoch / max(epochs - 1, 1)
