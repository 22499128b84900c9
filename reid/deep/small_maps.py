"""Convolution on maps so small that most of a kernel lies over the padding.

In `quick`, a stripe leaves layer4 as 1 × 2 cells, so seven of a kernel's nine products are with
zeros. PyTorch's CPU convolution is slow on such maps. Here each tap of the kernel is one matrix
product, over just the cells where it meets the map.
"""

from collections.abc import Iterator

from torch import Tensor, nn
from torch.nn import functional as F

MOST_CELLS = 32


def skip_padding(network: nn.Module) -> None:
    """Have a ResNet's 3 × 3 convolutions work tap by tap on small maps. Their weights stay."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and module.kernel_size == (3, 3):
            module.__class__ = _SmallMapConv


class _SmallMapConv(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if input.shape[2] * input.shape[3] > MOST_CELLS:
            return super().forward(input)
        output = convolve_by_taps(input, self.weight, self.stride[0])
        return output if self.bias is None else output + self.bias[:, None, None]


def convolve_by_taps(maps: Tensor, weight: Tensor, stride: int) -> Tensor:
    """What `conv2d` gives for maps (N, C, H, W), a weight (C', C, 3, 3) and a padding of 1."""
    cells = maps.permute(0, 2, 3, 1)
    # Unbinding a channels-last weight copies nothing, and gives its gradient the same layout.
    taps = weight.permute(0, 2, 3, 1).flatten(1, 2).unbind(1)
    first, *rest = (
        F.pad(F.linear(cells[:, ys, xs].contiguous(), taps[3 * i + j]), (0, 0, *sides, *ends))
        for i, ys, ends in _meetings(maps.shape[2], stride)
        for j, xs, sides in _meetings(maps.shape[3], stride)
    )
    return sum(rest, first).permute(0, 3, 1, 2)


def _meetings(size: int, stride: int) -> Iterator[tuple[int, slice, tuple[int, int]]]:
    """On one axis: a tap, the cells that it reads, and the outputs that it misses at each end."""
    for tap in range(3):
        reads = [centre + tap - 1 for centre in range(0, size, stride)]
        if inside := [cell for cell in reads if 0 <= cell < size]:
            missed = int(reads[0] < 0), int(reads[-1] >= size)
            yield tap, slice(inside[0], inside[-1] + 1, stride), missed
