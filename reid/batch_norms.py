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
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and type(norm) is kind and _fold(conv, norm):
                setattr(parent, name, nn.Identity())


def _fold(conv: nn.Conv2d, norm: Any) -> bool:
    """False if the norm keeps no statistics of this convolution's channels."""
    if norm.running_var is None or len(norm.running_var) != conv.out_channels:
        return False
    epsilon = getattr(norm, "eps", USUAL_EPSILON)
    conv.weight, conv.bias = fuse_conv_bn_weights(
        conv.weight, conv.bias, norm.running_mean, norm.running_var, epsilon, norm.weight, norm.bias
    )
    return True
