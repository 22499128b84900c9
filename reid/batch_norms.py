"""Folding batch norms into their convolutions, for inference."""

from itertools import pairwise
from typing import Any

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

USUAL_EPSILON = 1e-5


def fold_batch_norms(network: nn.Module, kind: type[nn.Module] = nn.BatchNorm2d) -> None:
    """Most networks register a batch norm straight after the convolution that it follows.

    Subclasses of `kind` are left alone, since they may do more: timm's also apply an activation.
    """
    for parent in list(network.modules()):
        children: Any = list(parent.named_children())
        for (_, conv), (name, norm) in pairwise(children):
            if (
                type(conv) is nn.Conv2d
                and type(norm) is kind
                and norm.running_var is not None
                and len(norm.running_var) == conv.out_channels
            ):
                statistics = (
                    norm.running_mean,
                    norm.running_var,
                    getattr(norm, "eps", USUAL_EPSILON),
                )
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, *statistics, norm.weight, norm.bias
                )
                setattr(parent, name, nn.Identity())
