"""The fused optimiser, for a network with channels-last weights."""

from collections.abc import Callable, Collection
from functools import partial

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from reid.settings.training import TrainSettings

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {
    "adam": torch.optim.Adam,
    "adamw": torch.optim.AdamW,
    "sgd": partial(torch.optim.SGD, momentum=0.9),
}


class Updater:
    """It steps contiguous views of the weights.

    Given channels-last tensors, the fused CPU step first transposes every gradient, which takes
    longer than the step itself. `head` holds the weights that are not pretrained. In float16 the
    loss is scaled, or small gradients would round to zero.
    """

    def __init__(
        self, modules: nn.Module, head: Collection[Tensor], s: TrainSettings, dtype: torch.dtype
    ) -> None:
        weights = [weight for weight in modules.parameters() if weight.requires_grad]
        self.views = {weight: _as_stored(weight.detach()) for weight in weights}
        new = set(head)
        groups = [
            {"params": [self.views[w] for w in weights if w not in new], "factor": 1},
            {"params": [self.views[w] for w in weights if w in new], "factor": s.head_rate_factor},
        ]
        self.optimizer = OPTIMIZERS[s.optimizer](
            groups, s.learning_rate, weight_decay=s.weight_decay, fused=True
        )
        self.scaler = torch.amp.GradScaler(
            weights[0].device.type, init_scale=2.0**10, enabled=dtype == torch.float16
        )

    def step(self, loss: Tensor, rate: float) -> None:
        self.scaler.scale(loss).backward()
        for weight, view in self.views.items():
            if weight.grad is not None:
                view.grad, weight.grad = _as_stored(weight.grad), None
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["factor"]
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()


def _as_stored(tensor: Tensor) -> Tensor:
    return (tensor.movedim(1, -1) if tensor.ndim == 4 else tensor).view(-1)
