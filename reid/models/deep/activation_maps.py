"""Where each branch of a network looks.

Under `class_token` pooling, that is the class token's attention in the last block. Otherwise it is
the sum of the squared activations of the last stage (Zagoruyko and Komodakis, ICLR 2017).
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from reid.data.images import Picture, decode_all
from reid.evaluation.shapes import Maps
from reid.models.deep.backbones.transformer import OnClassToken
from reid.models.deep.network import Branch, TwoBranch

# For each branch's name, rows of cells from 0 to 1.


@torch.no_grad()
def activation_maps(network: TwoBranch, pictures: Sequence[Picture]) -> list[Maps]:
    settings = network.settings
    pixels = torch.from_numpy(decode_all(pictures, (settings.height, settings.width)))
    shared = network.eval().trunk(network.standardised(pixels))
    names = ["global", "stripes"] if settings.branches != "local" else ["stripes"]
    maps = {
        name: _map(branch, shared) for name, branch in zip(names, network.branches, strict=False)
    }
    return [{name: cells[n].tolist() for name, cells in maps.items()} for n in range(len(pixels))]


def _map(branch: nn.Module, shared: Tensor) -> Tensor:
    """(N, rows, columns). Each stripe has a vector of its own, so each is scaled by itself."""
    assert isinstance(branch, Branch)
    stripes = branch.cut(shared)
    if isinstance(branch.layer4, OnClassToken):
        _, weights, _ = branch.layer4.attend(stripes)
        cells = weights[:, :, 0, 1:].mean(1).unflatten(1, (stripes.shape[2], -1))
    else:
        cells = branch.layer4(stripes).square().sum(1)
    cells = cells / cells.amax((1, 2), keepdim=True).clamp(min=1e-12)
    return cells.reshape(len(shared), -1, cells.shape[2]).double().round(decimals=3)
