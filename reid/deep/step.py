"""One step's way from raw pixels to the loss."""

import torch
from torch import Tensor, nn

from reid.deep.augment import augment
from reid.deep.device import autocast
from reid.deep.network import TwoBranch
from reid.deep.objective import Objective
from reid.deep.settings import Training
from reid.deep.team import Team


class Step(nn.Module):
    """It reads no value back to the host, so a GPU never waits and it compiles as one graph."""

    def __init__(
        self, network: TwoBranch, training: Training, people: int, dtype: torch.dtype, team: Team
    ) -> None:
        super().__init__()
        self.network = network
        self.objective = Objective(training.loss, network.heads, network.dim, people)
        self.augment, self.dtype, self.team = training.augment, dtype, team

    def forward(
        self, pixels: Tensor, draws: Tensor, labels: Tensor, margin: Tensor
    ) -> tuple[Tensor, Tensor]:
        """pixels (n, H, W, 3) and draws (n, DRAWS) of this process; labels (N,) of the team."""
        inputs = augment(pixels, draws, self.augment, self.network.mean)
        with autocast(pixels.device, self.dtype):
            branches = self.network(inputs)
        whole = [(self.team.gather(before), self.team.gather(after)) for before, after in branches]
        return self.objective(whole, labels, margin)

    def head(self) -> list[Tensor]:
        """The weights that no pretraining has shaped: the reductions and the classifiers."""
        return [*self.network.reductions(), self.objective.classifiers]
