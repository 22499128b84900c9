"""`network.pooling`: from maps (N, C, H, W) to vectors (N, C)."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from reid.errors import ReidError
from reid.settings.user_code import Custom, with_settings

Pooling = Callable[[Tensor], Tensor]
POOLINGS: dict[str, Pooling] = {
    # Not `amax`: its gradient looks for the maximum among the activations again. Compiled in
    # bfloat16 they are rounded by then, none is equal to it, and the gradient is NaN.
    "max": lambda maps: _cells(maps).max(2).values,
    "average": lambda maps: maps.mean((2, 3)),
    "gem": lambda maps: maps.clamp(min=1e-6).pow(3).mean((2, 3)).pow(1 / 3),
    "class_token": lambda maps: _cells(maps)[:, :, 0],  # The last stage gives nothing else.
}


def new_pooling(name: str, channels: int, custom: Custom) -> Pooling:
    """One of ours, or the module that the user's function makes for so many channels."""
    if name in POOLINGS:
        return POOLINGS[name]
    module = with_settings(name, custom, 1)(channels)
    if not isinstance(module, nn.Module):
        raise ReidError(f"{name} must return a torch.nn.Module, and not a {type(module).__name__}.")
    return module


def require_vectors(name: str, pooling: Pooling, maps: Tensor) -> None:
    with torch.no_grad():
        shape = tuple(pooling(maps).shape)
    if shape[:2] != maps.shape[:2] or any(size != 1 for size in shape[2:]):
        raise ReidError(f"{name} must pool maps (N, C, H, W) to (N, C), and gives {shape}.")


def _cells(maps: Tensor) -> Tensor:
    """(N, C, H, W) to (N, C, H × W). OpenCV 4 would read an exported `flatten` with a fixed N."""
    channels, height, width = map(int, maps.shape[1:])
    return maps.reshape(-1, channels, height * width)
