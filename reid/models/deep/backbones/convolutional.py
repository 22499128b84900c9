"""Cutting a convolutional network of any design before its last stage.

A trial image shows which parts run, in what order and at what size. The last stage is all that runs
once the maps have shrunk for the last time.
"""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from reid.models.deep.backbones.base import Backbone


class Features(nn.Module):
    """A network without its pooling and its classifier."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        features: Callable[[Tensor], Tensor] = getattr(self.model, "forward_features", self.model)
        return features(images)


@torch.no_grad()
def cut_convolutional(model: nn.Module, images: Tensor) -> Backbone:
    """Raises ValueError unless the two halves, run in turn, give what the whole gave."""
    trunk = Features(model.eval())
    wanted, heights = _trial_run(trunk, images)
    by_height = [list(names) for _, names in groupby(heights, heights.__getitem__)]
    if len(by_height) < 2:
        raise ValueError("its maps never shrink")
    last_stage = nn.Sequential(*map(model.get_submodule, by_height[-1]))
    for name in by_height[-1]:
        model.set_submodule(name, nn.Identity())
    for name, _ in list(_parts(model)):
        if name not in heights:  # The classifier would get no gradient, which DDP forbids.
            model.get_submodule(name).requires_grad_(False)
    if not torch.allclose(last_stage(trunk(images)), wanted, atol=1e-5):
        raise ValueError("its last stage does not simply follow the others")
    layers = [nn.ModuleList(map(model.get_submodule, names)) for names in by_height[:-1]]
    return Backbone(trunk, last_stage, tuple(layers))


def _trial_run(trunk: Features, images: Tensor) -> tuple[Tensor, dict[str, int]]:
    """The network's output, and the height of each part's maps in the order that they ran."""
    heights: dict[str, int] = {}

    def recorder(name: str) -> Callable[..., None]:
        def record(module: nn.Module, inputs: Any, output: Any) -> None:
            if not isinstance(output, Tensor) or output.ndim != 4:
                raise ValueError(f"its part {name} does not give maps shaped (N, C, H, W)")
            heights[name] = output.shape[2]

        return record

    hooks = [part.register_forward_hook(recorder(name)) for name, part in _parts(trunk.model)]
    output = trunk(images)
    for hook in hooks:
        hook.remove()
    return output, heights


def _parts(parent: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """The network's children, with plain sequences opened up."""
    for name, child in parent.named_children():
        if type(child) in (nn.Sequential, nn.ModuleList):
            yield from _parts(child, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", child
