"""One step's way from raw pixels to the loss."""

import torch
from torch import Tensor, nn

from reid.devices import autocast
from reid.models.deep.network import TwoBranch
from reid.settings.training import AugmentSettings, TrainSettings
from reid.training.augment import augment
from reid.training.distributed.world import World
from reid.training.objectives.base import Objective


class Step(nn.Module):
    """It reads no value back to the host, so a GPU never waits and it compiles as one graph."""

    def __init__(
        self,
        network: TwoBranch,
        objective: Objective,
        augmentation: AugmentSettings,
        dtype: torch.dtype,
        world: World,
    ) -> None:
        super().__init__()
        self.network, self.objective = network, objective
        self.augmentation, self.dtype, self.world = augmentation, dtype, world

    def forward(
        self, pixels: Tensor, draws: Tensor, targets: Tensor, margin: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The loss, the values of the curves, and the vectors for the objective's `end_step`.

        pixels (n, H, W, 3) and draws (n, DRAWS) are this process's; targets (N,) are everyone's.
        """
        inputs = augment(pixels, draws, self.augmentation, self.network.mean)
        with autocast(pixels.device, self.dtype):
            branches = self.network(inputs)
        whole = [
            (self.world.gather(before), self.world.gather(after)) for before, after in branches
        ]
        loss, values = self.objective(whole, targets, margin)
        return loss, values, torch.cat([after.detach() for _, after in whole], 1)

    @torch.no_grad()
    def vectors(self, pixels: Tensor) -> Tensor:
        """As the objective sees them in training, but without augmentation."""
        with autocast(pixels.device, self.dtype):
            return self.network.vectors(pixels).float()

    def rate_factors(self, s: TrainSettings) -> dict[Tensor, float]:
        """Blocks learn more slowly the earlier they are, and weights that are new learn faster."""
        trunk = {weight: s.layer_decay**depth for weight, depth in self.network.depths().items()}
        new = [*self.network.reductions(), *self.objective.parameters()]
        return trunk | dict.fromkeys(new, s.head_rate_factor)
