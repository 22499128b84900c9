"""The two-branch network.

image → stem, layer1–3 ─┬─ layer4 → pool → 1×1 conv, BN ─ one global vector
                        └─ cut into stripes → layer4 → pool → 1×1 conv, BN ─ a vector a stripe

Li, Yang and Chen, "A Feature Extraction Method for Person Re-identification Based on a
Two-branch CNN", 2020.
"""

import copy
from collections import OrderedDict
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision import models
from torchvision.models.resnet import BasicBlock, ResNet

from reid.deep.settings import NetworkSettings

TRUNK = ("conv1", "bn1", "relu", "maxpool", "layer1", "layer2", "layer3")
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def _tiny() -> ResNet:
    """A ResNet-10 at a quarter of the width."""
    resnet = ResNet(BasicBlock, [1, 1, 1, 1])
    resnet.conv1 = nn.Conv2d(3, 16, 7, stride=2, padding=3, bias=False)
    resnet.bn1, resnet.inplanes = nn.BatchNorm2d(16), 16
    for name, width, stride in [("1", 16, 1), ("2", 32, 2), ("3", 64, 2), ("4", 128, 2)]:
        setattr(resnet, f"layer{name}", resnet._make_layer(BasicBlock, width, 1, stride))
    resnet.fc = nn.Linear(128, 1)
    return resnet


BACKBONES: dict[str, Callable[[], ResNet]] = {
    "tiny": _tiny,
    "resnet18": models.resnet18,
    "resnet34": models.resnet34,
    "resnet50": models.resnet50,
}

POOLINGS: dict[str, Callable[[Tensor], Tensor]] = {
    "max": lambda maps: maps.amax((2, 3)),
    "average": lambda maps: maps.mean((2, 3)),
    "gem": lambda maps: maps.clamp(min=1e-6).pow(3).mean((2, 3)).pow(1 / 3),
}


class Branch(nn.Module):
    """A copy of layer4 that all stripes share, and a reduction for each stripe."""

    def __init__(self, resnet: ResNet, stripes: int, settings: NetworkSettings) -> None:
        super().__init__()
        self.stripes, self.pooling = stripes, settings.pooling
        self.layer4 = copy.deepcopy(resnet.layer4)
        for module in self.layer4.modules():
            if isinstance(module, nn.Conv2d) and module.stride == (2, 2):
                module.stride = (settings.last_stride, settings.last_stride)
        channels, plain = resnet.fc.in_features, settings.branches == "plain"
        self.dim = channels if plain else settings.dim
        # On a pooled map, a 1×1 convolution is a matrix product.
        weight = torch.randn(stripes, channels, self.dim) / channels**0.5
        self.reduction = None if plain else nn.Parameter(weight)
        self.norm = nn.Identity() if plain else nn.BatchNorm1d(stripes * self.dim)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Maps (N, C, H, W) to vectors (N, stripes × dim), before and after batch norm."""
        _, channels, height, width = maps.shape
        # In channels-last memory, folding the stripes into the batch copies nothing.
        folded = maps.permute(0, 2, 3, 1).reshape(-1, height // self.stripes, width, channels)
        pooled = POOLINGS[self.pooling](self.layer4(folded.permute(0, 3, 1, 2)).float())
        if self.reduction is not None:
            by_stripe = pooled.reshape(-1, self.stripes, pooled.shape[1])
            pooled = torch.einsum("nsc,scd->nsd", by_stripe, self.reduction).flatten(1).float()
        return pooled, self.norm(pooled)


class TwoBranch(nn.Module):
    """Takes pixels (N, H, W, 3) from 0 to 255, so that standardising them is part of the model."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, settings: NetworkSettings, backbone_weights: Mapping[str, Tensor] | None = None
    ) -> None:
        super().__init__()
        self.settings = settings
        resnet = BACKBONES[settings.backbone]()
        if backbone_weights is not None:
            resnet.load_state_dict({**backbone_weights, **resnet.fc.state_dict(prefix="fc.")})
        self.trunk = nn.Sequential(OrderedDict((name, getattr(resnet, name)) for name in TRUNK))
        stripes = {"both": [1, settings.stripes], "local": [settings.stripes]}
        branches = [Branch(resnet, n, settings) for n in stripes.get(settings.branches, [1])]
        self.branches = nn.ModuleList(branches)
        self.heads, self.dim = sum(branch.stripes for branch in branches), branches[0].dim
        self.register_buffer("mean", 255 * torch.tensor(IMAGENET_MEAN))
        self.register_buffer("std", 255 * torch.tensor(IMAGENET_STD))

    def forward(self, pixels: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each branch's vectors, before and after batch norm."""
        maps = self.trunk(((pixels - self.mean) / self.std).permute(0, 3, 1, 2))
        return [branch(maps) for branch in self.branches]

    def embed(self, pixels: Tensor) -> Tensor:
        """The test-time embedding, (N, heads × dim)."""
        views = [pixels, pixels.flip(2)] if self.settings.mirror else [pixels]
        vectors = torch.stack([torch.cat([after for _, after in self(v)], 1) for v in views])
        embedding = vectors.mean(0)
        if self.settings.normalise:
            by_head = embedding.unflatten(1, (self.heads, self.dim))
            embedding = F.normalize(by_head, dim=2).flatten(1) / self.heads**0.5
        return embedding

    def freeze(self, layers: int) -> None:
        """Keep the stem and the first `layers` − 1 residual layers as they are."""
        if layers:
            self.trunk[: TRUNK.index("layer1") + layers - 1].requires_grad_(False)
