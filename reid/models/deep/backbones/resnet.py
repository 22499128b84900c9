"""ResNets under torchvision's names, which torchreid and fast-reid also use."""

from collections import OrderedDict
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models.resnet import BasicBlock, ResNet

from reid.models.deep.backbones.base import Backbone

STEM = ("conv1", "bn1", "relu", "maxpool")
STAGES = ("layer1", "layer2", "layer3")


def _tiny() -> ResNet:
    """A ResNet-10 at a quarter of the width."""
    resnet = ResNet(BasicBlock, [1, 1, 1, 1])
    resnet.conv1 = nn.Conv2d(3, 16, 7, stride=2, padding=3, bias=False)
    resnet.bn1 = nn.BatchNorm2d(16)
    resnet.layer1 = nn.Sequential(BasicBlock(16, 16))
    for name, width in [("layer2", 32), ("layer3", 64), ("layer4", 128)]:
        shortcut = nn.Sequential(
            nn.Conv2d(width // 2, width, 1, 2, bias=False), nn.BatchNorm2d(width)
        )
        setattr(resnet, name, nn.Sequential(BasicBlock(width // 2, width, 2, shortcut)))
    resnet.fc = nn.Linear(128, 1)
    return resnet


def _with_short_last_stage(*blocks: int) -> ResNet:
    """A ResNet whose `layer4` is one block. It takes the weights of the whole ResNet."""

    def drop_last_blocks(module: nn.Module, weights: dict[str, Tensor], *_: object) -> None:
        for name in [name for name in weights if name.startswith(("layer4.1.", "layer4.2."))]:
            del weights[name]

    resnet = ResNet(BasicBlock, [*blocks, 1])
    resnet.register_load_state_dict_pre_hook(drop_last_blocks)
    return resnet


class InstanceBatchNorm(nn.Module):
    """Instance norm on half of the channels and batch norm on the rest (Pan et al., ECCV 2018)."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.IN = nn.InstanceNorm2d(channels // 2, affine=True)
        self.BN = nn.BatchNorm2d(channels // 2)

    def forward(self, maps: Tensor) -> Tensor:
        first, second = maps.chunk(2, 1)
        return torch.cat([self.IN(first), self.BN(second)], 1)


def _with_ibn(build: Callable[[], ResNet]) -> ResNet:
    resnet = build()
    for stage in STAGES:
        for block in getattr(resnet, stage):
            block.bn1 = InstanceBatchNorm(block.bn1.num_features)
    return resnet


RESNETS: dict[str, Callable[[], ResNet]] = {
    "tiny": _tiny,
    "resnet16": partial(_with_short_last_stage, 2, 2, 2),
    "resnet18": models.resnet18,
    "resnet30": partial(_with_short_last_stage, 3, 4, 6),
    "resnet34": models.resnet34,
    "resnet50": models.resnet50,
    "resnet101": models.resnet101,
    "resnet50_ibn": partial(_with_ibn, models.resnet50),
    "resnet101_ibn": partial(_with_ibn, models.resnet101),
}
# torchvision's first ImageNet weights, on Hugging Face.
REPOSITORIES = {
    "resnet16": "timm/resnet18.tv_in1k",
    "resnet30": "timm/resnet34.tv_in1k",
    **{f"resnet{depth}": f"timm/resnet{depth}.tv_in1k" for depth in (18, 34, 50, 101)},
}


def cut_resnet(resnet: ResNet) -> Backbone:
    trunk = nn.Sequential(OrderedDict((name, getattr(resnet, name)) for name in STEM + STAGES))
    return Backbone(trunk, resnet.layer4, (trunk[: len(STEM)], *trunk[len(STEM) :]))
