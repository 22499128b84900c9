"""A network made faster for inference, and checked against its plain self."""

import copy
import logging
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from reid.models.deep.backbones.transformer import unfuse_attention
from reid.models.deep.network import TwoBranch
from reid.models.deep.small_maps import skip_padding

log = logging.getLogger(__name__)
TOLERANCE = 1e-3


@torch.no_grad()
def optimised(plain: TwoBranch, on_cpu: bool) -> TwoBranch:
    """A faster copy, or the plain network if the copy embeds a trial image differently."""
    size = (1, plain.settings.height, plain.settings.width, 3)
    pixels = 255 * torch.rand(size, generator=torch.Generator().manual_seed(0))
    fast = copy.deepcopy(plain)
    _fold_batch_norms(fast)
    if on_cpu:
        skip_padding(fast)
        unfuse_attention(fast)
    wanted = plain.vectors(pixels)
    if (fast.vectors(pixels) - wanted).norm() <= TOLERANCE * wanted.norm():
        return fast
    log.info("batch norms cannot be folded in %s, so it runs as it is", plain.settings.backbone)
    return plain


def _fold_batch_norms(network: nn.Module) -> None:
    """Most networks register a batch norm straight after the convolution that it follows.

    Subclasses are left alone, since they may do more: timm's also apply an activation.
    """
    for parent in list(network.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            if (
                type(conv) is nn.Conv2d
                and type(norm) is nn.BatchNorm2d
                and norm.track_running_stats
                and norm.num_features == conv.out_channels
            ):
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())
