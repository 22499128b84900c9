"""What the two-branch network needs of a backbone."""

from dataclasses import dataclass

from torch import nn

from reid.data.images import IMAGENET_MEAN, IMAGENET_STD


@dataclass(frozen=True)
class Backbone:
    """A network cut in two.

    trunk: from standardised images (N, 3, H, W) to maps (N, C, h, w). All branches share it.
    last_stage: from maps of any height to maps. Each branch gets a copy.
    layers: the trunk's stem and then its stages, which `train.frozen_layers` counts.
    mean, std: how the weights expect colours from 0 to 1 to be standardised.
    any_size: whether the trunk also takes images smaller than those it was built for.
    blocks: the steps of `train.layer_decay`, from the stem up, if they are finer than `layers`.
    """

    trunk: nn.Module
    last_stage: nn.Module
    layers: tuple[nn.Module, ...] = ()
    mean: tuple[float, ...] = IMAGENET_MEAN
    std: tuple[float, ...] = IMAGENET_STD
    any_size: bool = True
    blocks: tuple[nn.Module, ...] = ()
