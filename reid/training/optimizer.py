"""The fused optimiser, with a rate for each weight, for a network with channels-last weights."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from reid.models.deep.faded_weights import zero_faded
from reid.settings.training import TrainSettings


def new_optimizer(groups: list[dict[str, Any]], s: TrainSettings, **options: Any) -> Optimizer:
    if s.optimizer == "sgd":
        return torch.optim.SGD(groups, s.learning_rate, momentum=0.9, **options)
    adam = torch.optim.AdamW if s.optimizer == "adamw" else torch.optim.Adam
    return adam(groups, s.learning_rate, betas=(0.9, s.beta2), **options)


def weight_groups(
    modules: nn.Module, factors: Mapping[Tensor, float], s: TrainSettings
) -> list[dict[str, Any]]:
    """The weights that learn, grouped by their weight decay and their `factor` on the rate."""
    grouped = defaultdict(list)
    for weight in modules.parameters():
        factor, decay = factors.get(weight, 1), s.weight_decay
        if weight.ndim == 1 and s.bias_rate_factor:
            factor, decay = factor * s.bias_rate_factor, 0
        if weight.requires_grad:
            grouped[factor, decay].append(weight)
    return [
        {"params": weights, "factor": factor, "weight_decay": decay}
        for (factor, decay), weights in grouped.items()
    ]


class Updater:
    """It steps contiguous views of the weights.

    Given channels-last tensors, the fused CPU step first transposes every gradient, which takes
    longer than the step itself. `factors` multiply the rates of the weights that they name. In
    float16 the loss is scaled, or small gradients would round to zero.
    """

    def __init__(
        self,
        modules: nn.Module,
        factors: Mapping[Tensor, float],
        s: TrainSettings,
        dtype: torch.dtype,
    ) -> None:
        groups = weight_groups(modules, factors, s)
        self.views = {w: _as_stored(w.detach()) for group in groups for w in group["params"]}
        for group in groups:
            group["params"] = [self.views[weight] for weight in group["params"]]
        self.optimizer, self.clip_norm = new_optimizer(groups, s, fused=True), s.clip_norm
        if s.optimizer == "sgd":
            # The fused step leaves its momentum uninitialised if the scaler skips the first step.
            for view in self.views.values():
                self.optimizer.state[view]["momentum_buffer"] = torch.zeros_like(view)
        device = next(iter(self.views)).device.type
        self.scaler = torch.amp.GradScaler(
            device, init_scale=2.0**10, enabled=dtype == torch.float16
        )
        # The other optimisers decay too slowly to matter, and a GPU is as fast on denormals.
        self.may_fade = (
            list(self.views.values()) if (s.optimizer, device) == ("adam", "cpu") else []
        )

    def step(self, loss: Tensor, rate: float) -> None:
        self.scaler.scale(loss).backward()
        for weight, view in self.views.items():
            if weight.grad is not None:
                view.grad, weight.grad = _as_stored(weight.grad), None
        if self.clip_norm:
            self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(list(self.views.values()), self.clip_norm)
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group["factor"]
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        zero_faded(self.may_fade)


def _as_stored(tensor: Tensor) -> Tensor:
    return (tensor.movedim(1, -1) if tensor.ndim == 4 else tensor).view(-1)
