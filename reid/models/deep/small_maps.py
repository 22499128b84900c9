"""Convolution on small maps with many channels, as in a ResNet's last stage.

There, much of a 3 × 3 kernel lies over the padding, and PyTorch's CPU convolution spends longer on
rearranging the weights than on using them. Here each tap of the kernel is one matrix product, over
just the cells where it meets the map.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

MOST_CELLS, FEWEST_CHANNELS = 72, 512
Cells = tuple[slice, slice, slice]


def skip_padding(network: nn.Module) -> None:
    """Have plain, wide 3 × 3 convolutions work tap by tap on small maps. Their weights stay."""
    for module in network.modules():
        if (
            type(module) is nn.Conv2d
            and module.out_channels >= FEWEST_CHANNELS
            and (module.kernel_size, module.padding, module.dilation) == ((3, 3), (1, 1), (1, 1))
            and (module.groups, module.padding_mode) == (1, "zeros")
        ):
            module.__class__ = SmallMapConv


def widen_narrow_maps(network: nn.Module) -> None:
    """Keep strided convolutions from giving maps of a single column.

    There the CPU's bfloat16 kernels give wrong gradients, and those for AMX also wrong outputs.
    """
    for module in network.modules():
        if type(module) is nn.Conv2d and min(module.stride[1], module.kernel_size[1]) > 1:
            module.__class__ = WideningConv


class WideningConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        """Further columns of zeros change no output, since they stand where the padding does."""
        padding: Any = self.padding
        reach = self.dilation[1] * (self.kernel_size[1] - 1) + 1
        columns = (input.shape[3] + 2 * padding[1] - reach) // self.stride[1] + 1
        if columns > 1:
            return super().forward(input)
        return super().forward(F.pad(input, (0, self.stride[1])))[..., :1]


class SmallMapConv(WideningConv):
    def forward(self, input: Tensor) -> Tensor:
        if input.shape[2] * input.shape[3] > MOST_CELLS:
            return super().forward(input)
        if torch.is_autocast_enabled("cpu"):
            input = input.to(torch.get_autocast_dtype("cpu"))
        output = convolve_by_taps(input, self.weight.to(input.dtype), self.stride)
        return output if self.bias is None else output + self.bias.to(input.dtype)[:, None, None]


def convolve_by_taps(maps: Tensor, weight: Tensor, stride: tuple[int, ...]) -> Tensor:
    """What `conv2d` gives for maps (N, C, H, W), a weight (C', C, 3, 3) and a padding of 1."""
    output: Tensor = _Taps.apply(maps.movedim(1, -1), weight.movedim(1, -1), stride)
    return output.movedim(-1, 1)


class _Taps(torch.autograd.Function):
    """On channels-last tensors. Autograd would build a whole weight's gradient for each tap."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, stride: tuple[int, ...]) -> Tensor:
        images, height, width, _ = maps.shape
        context.taps = list(_taps(height, width, stride))
        context.save_for_backward(maps, weight)
        size = -(-height // stride[0]), -(-width // stride[1])
        output = maps.new_zeros(images, *size, len(weight))
        for i, j, reads, writes in context.taps:
            output[writes] += maps[reads].contiguous() @ weight[:, i, j].T
        return output

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        maps, weight = context.saved_tensors
        for_maps, for_weight = torch.zeros_like(maps), torch.zeros_like(weight)
        for i, j, reads, writes in context.taps:
            part = gradient[writes].contiguous()
            for_maps[reads] += part @ weight[:, i, j]
            for_weight[:, i, j] = part.flatten(0, 2).T @ maps[reads].flatten(0, 2)
        return for_maps, for_weight, None


def _taps(
    height: int, width: int, stride: tuple[int, ...]
) -> Iterator[tuple[int, int, Cells, Cells]]:
    """Each tap's row and column in the kernel, the cells it reads, and the outputs it adds to."""
    rows, columns = _meetings(height, stride[0]), _meetings(width, stride[1])
    for (i, y_in, y_out), (j, x_in, x_out) in product(rows, columns):
        yield i, j, (slice(None), y_in, x_in), (slice(None), y_out, x_out)


def _meetings(size: int, stride: int) -> Iterator[tuple[int, slice, slice]]:
    """The same along one axis."""
    for tap in range(3):
        reads = [centre + tap - 1 for centre in range(0, size, stride)]
        if inside := [n for n, cell in enumerate(reads) if 0 <= cell < size]:
            first, last = inside[0], inside[-1]
            yield tap, slice(reads[first], reads[last] + 1, stride), slice(first, last + 1)
