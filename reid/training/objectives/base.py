"""What the training loop needs of an objective."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from reid.arrays import Floats, Ints
from reid.settings.training import LossSettings
from reid.settings.user_code import Custom
from reid.training.losses import find_loss, metric_loss

# Each branch's vectors (N, stripes × dim), before and after batch norm.
Branches = list[tuple[Tensor, Tensor]]
# From the positions of training images to their vectors (n, heads × dim) under the present weights.
Embed = Callable[[Ints], Floats]


class Epoch(NamedTuple):
    """groups: (N,) whom each image counts as in P×K batches, from 0 without gaps; -1 is not drawn.
    targets: (N,) what the objective is given for each image of a batch.
    """

    groups: Ints
    targets: Ints


class Objective(nn.Module):
    """Its parameters and buffers are saved in checkpoints, and are dropped after training."""

    curves: tuple[str, ...]

    def __init__(self, settings: LossSettings, custom: Custom | None = None) -> None:
        super().__init__()
        self.settings = settings
        self.metric = None if settings.metric == "none" else find_loss(settings.metric, custom)

    def start_epoch(self, done: float, embed: Embed, rng: np.random.Generator) -> None:
        """Renew the buffers. `done` is the share of the schedule that lies behind."""

    @abstractmethod
    def epoch(self) -> Epoch:
        """It follows from the buffers alone, which all processes share and checkpoints hold."""

    @abstractmethod
    def forward(
        self, branches: Branches, targets: Tensor, margin: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The loss, and the detached values of `curves`. It reads no value back to the host."""

    def end_step(self, vectors: Tensor, targets: Tensor) -> None:
        """Given the batch's vectors (N, heads × dim), after the backward pass.

        Change buffers here, not in `forward`: a compiled backward pass may read them again.
        """

    def metric_term(
        self, branches: Branches, labels: Tensor, margin: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The metric loss, summed over the branches, and the share of anchors that have one."""
        total = active = torch.zeros((), device=labels.device)
        if self.metric is not None:
            for before, after in branches:
                mined = before if self.settings.bn_neck else after
                term, share = metric_loss(self.metric, mined, labels, margin)
                total, active = total + term, active + share / len(branches)
        return total, active
