"""The fused optimiser, for a network with channels-last weights."""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from reid.deep.settings import TrainSettings


def new_optimizer(modules: nn.Module, s: TrainSettings) -> Optimizer:
    """It steps contiguous views of the weights.

    Given channels-last tensors, the fused CPU step first transposes every gradient, which takes
    longer than the step itself.
    """
    weights = [weight for weight in modules.parameters() if weight.requires_grad]
    views = [_as_stored(weight.detach()) for weight in weights]

    def hand_over_gradients(*_: object) -> None:
        for weight, view in zip(weights, views, strict=True):
            if weight.grad is not None:
                view.grad, weight.grad = _as_stored(weight.grad), None

    kind = {"adam": torch.optim.Adam, "adamw": torch.optim.AdamW}[s.optimizer]
    optimizer = kind(views, s.learning_rate, weight_decay=s.weight_decay, fused=True)
    optimizer.register_step_pre_hook(hand_over_gradients)
    return optimizer


def _as_stored(tensor: Tensor) -> Tensor:
    return (tensor.movedim(1, -1) if tensor.ndim == 4 else tensor).view(-1)
