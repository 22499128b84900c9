"""Setting to zero the weights that decay has all but erased.

A pretrained ResNet has dead channels. Adam's weight decay shrinks their weights by a factor in
every step, until they are denormal numbers, on which some processors are many times slower.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

FADED = 1e-12


@torch.no_grad()
def zero_faded(weights: Iterable[Tensor]) -> None:
    for weight in weights:
        if weight.is_floating_point():
            torch.hardshrink(weight, FADED, out=weight)
