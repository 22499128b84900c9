"""A network made faster for inference, and checked against its plain self."""

import copy
import logging

import torch

from reid.batch_norms import fold_batch_norms
from reid.models.deep.backbones.transformer import unfuse_attention
from reid.models.deep.network import TwoBranch
from reid.models.deep.small_maps import skip_padding, widen_narrow_maps

log = logging.getLogger(__name__)
TOLERANCE = 1e-3


@torch.no_grad()
def optimised(plain: TwoBranch, on_cpu: bool) -> TwoBranch:
    """A faster copy, or the plain network if the copy embeds a trial image differently."""
    size = (1, plain.settings.height, plain.settings.width, 3)
    pixels = 255 * torch.rand(size, generator=torch.Generator().manual_seed(0))
    fast = copy.deepcopy(plain)
    fold_batch_norms(fast)
    if on_cpu:
        skip_padding(fast)
        unfuse_attention(fast)
        widen_narrow_maps(fast)
        widen_narrow_maps(plain)
    wanted = plain.vectors(pixels)
    if (fast.vectors(pixels) - wanted).norm() <= TOLERANCE * wanted.norm():
        return fast
    log.info("batch norms cannot be folded in %s, so it runs as it is", plain.settings.backbone)
    return plain
