"""Gradient descent for the learners that have no closed form."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from reid.errors import ReidError
from reid.models.classic.learners.base import Sample
from reid.progress import Progress


def descend(
    label: str,
    loss: Callable[[], Tensor],
    optimizer: torch.optim.Optimizer,
    steps: int,
    decay: bool = False,
) -> list[dict[str, float]]:
    """Take the steps, and return the loss at each. With `decay` the rate falls to zero."""
    history, progress = [], Progress(label, steps)
    for step in range(steps):
        if decay:
            optimizer.param_groups[0]["lr"] = optimizer.defaults["lr"] * (1 - step / steps)
        optimizer.zero_grad()
        value = loss()
        if not value.isfinite():
            raise ReidError(f"The loss of {label} became NaN. Lower {label}.learning_rate.")
        value.backward()
        optimizer.step()
        history.append({"step": step + 1, "loss": value.item()})
        progress.advance()
    return history


class Probes:
    """Draws batches of probes, each with one of its positives and a mask of all its negatives."""

    def __init__(self, sample: Sample, batch: int, rng: np.random.Generator) -> None:
        self.matches, self.batch, self.rng = sample.positive_pairs(), batch, rng
        self.counts = np.diff(self.matches.start)
        self.person = torch.from_numpy(sample.labels.person)

    def draw(self) -> tuple[Tensor, Tensor, Tensor]:
        probes = self.rng.permutation(np.flatnonzero(self.counts))[: self.batch]
        match = self.matches.start[probes] + self.rng.integers(self.counts[probes])
        negative = self.person[probes, None] != self.person
        return torch.from_numpy(probes), torch.from_numpy(self.matches.gallery[match]), negative
