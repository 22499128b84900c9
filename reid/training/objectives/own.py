"""`loss.objective`: the whole loss, as a module that a function of the user's makes."""

import torch
from torch import Tensor, nn

from reid.arrays import Ints
from reid.errors import ReidError
from reid.settings.training import LossSettings
from reid.settings.user_code import Custom, with_settings
from reid.training.objectives.base import Branches, Epoch, Objective


class OwnObjective(Objective):
    """The function takes the number of people and the length of a vector.

    Its module takes vectors (N, heads × dim) and people (N,), and returns one number.
    """

    curves = ("loss", "spread")

    def __init__(
        self, settings: LossSettings, heads: int, dim: int, labels: Ints, custom: Custom
    ) -> None:
        super().__init__(settings.model_copy(update={"metric": "none"}))
        self.labels, self.name = labels, str(settings.objective)
        self.module = with_settings(self.name, custom, 2)(int(labels.max()) + 1, heads * dim)
        if not isinstance(self.module, nn.Module):
            raise ReidError(f"{self.name} must return a torch.nn.Module.")

    def epoch(self) -> Epoch:
        return Epoch(self.labels, self.labels)

    def forward(
        self, branches: Branches, targets: Tensor, margin: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        vectors = torch.cat([after for _, after in branches], 1)
        loss = self.module(vectors, targets)
        if not isinstance(loss, Tensor) or loss.ndim:
            raise ReidError(f"The module of {self.name} must return one number, as a tensor.")
        return loss, torch.stack([loss, vectors.std(0).mean()]).detach()
