"""The two-branch network.

image → trunk ─┬─ last stage → pool → 1×1 conv, BN ─ one global vector
               └─ cut into stripes → last stage → pool → 1×1 conv, BN ─ a vector a stripe

In a ResNet the trunk is the stem and layer1–3, and the last stage is layer4. In a transformer the
last stage is the last block. Li, Yang and Chen, "A Feature Extraction Method for Person
Re-identification Based on a Two-branch CNN", 2020.
"""

import copy
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from reid.errors import ReidError
from reid.models.deep.backbones import Backbone, build_backbone
from reid.models.deep.backbones.transformer import PlainTrunk
from reid.models.deep.pooling import new_pooling, require_vectors
from reid.settings.network import RESNET_ROW_HEIGHT, NetworkSettings
from reid.settings.user_code import Custom, settings_taken


class Branch(nn.Module):
    """A copy of the last stage that all stripes share, and a reduction for each stripe."""

    def __init__(
        self,
        last_stage: nn.Module,
        channels: int,
        stripes: int,
        settings: NetworkSettings,
        custom: Custom,
    ) -> None:
        super().__init__()
        self.stripes = stripes
        self.pooling = new_pooling(settings.pooling, channels, custom)
        self.layer4 = copy.deepcopy(last_stage)  # Saved models have it under a ResNet's name.
        plain = settings.branches == "plain"
        reduces = settings.dim > 0 and not plain
        self.dim = settings.dim if reduces else channels
        # On a pooled map, a 1×1 convolution is a matrix product.
        weight = torch.randn(stripes, channels, self.dim) / channels**0.5
        self.reduction = nn.Parameter(weight) if reduces else None
        self.norm = nn.Identity() if plain else nn.BatchNorm1d(stripes * self.dim)
        self.norm.requires_grad_(reduces)  # The backbone's own vector is only standardised.

    def cut(self, maps: Tensor) -> Tensor:
        """Maps (N, C, H, W) to their stripes (N × stripes, C, H / stripes, W)."""
        channels, height, width = map(int, maps.shape[1:])
        # In channels-last memory, folding the stripes into the batch copies nothing.
        folded = maps.permute(0, 2, 3, 1).reshape(-1, height // self.stripes, width, channels)
        return folded.permute(0, 3, 1, 2)

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        """Maps (N, C, H, W) to vectors (N, stripes × dim), before and after batch norm."""
        pooled = self.pooling(self.layer4(self.cut(maps)).float())
        if self.reduction is not None:
            by_stripe = pooled.reshape(-1, self.stripes, self.reduction.shape[1]).transpose(0, 1)
            pooled = (by_stripe @ self.reduction).transpose(0, 1)
        vectors = pooled.reshape(-1, self.stripes * self.dim).float()
        return vectors, self.norm(vectors)


class TwoBranch(nn.Module):
    """Takes pixels (N, H, W, 3) from 0 to 255, so that standardising them is part of the model."""

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        settings: NetworkSettings,
        backbone_weights: Mapping[str, Tensor] | None = None,
        custom: Custom | None = None,
    ) -> None:
        super().__init__()
        self.settings = settings
        taken = [settings_taken(name, custom or {}) for name in settings.own_functions]
        self.custom = {name: value for part in taken for name, value in part.items()}
        backbone = build_backbone(settings, backbone_weights, self.custom)
        self.trunk, self.layers = backbone.trunk, backbone.layers
        self.blocks = backbone.blocks or backbone.layers
        if settings.last_stride == 1:
            _remove_stride(backbone.last_stage)
        stripes = {"both": [1, settings.stripes], "local": [settings.stripes]}
        counts = stripes.get(settings.branches, [1])
        rows, channels = _trial_run(backbone, max(counts), settings)
        self.rows_per_stripe = rows if backbone.any_size else None
        branches = [
            Branch(backbone.last_stage, channels, count, settings, self.custom) for count in counts
        ]
        self.branches = nn.ModuleList(branches)
        for branch in branches:
            if isinstance(branch.pooling, nn.Module):
                _try_pooling(settings, self.trunk, branch)
        self.heads, self.dim = sum(counts), branches[0].dim
        self.register_buffer("mean", 255 * torch.tensor(backbone.mean))
        self.register_buffer("std", 255 * torch.tensor(backbone.std))
        self.train()

    def forward(self, pixels: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Each branch's vectors, before and after batch norm."""
        return self._branches(self.standardised(pixels))

    def standardised(self, pixels: Tensor) -> Tensor:
        return ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)

    def _branches(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        maps = self.trunk(images)
        return [branch(maps) for branch in self.branches]

    def vectors(self, pixels: Tensor) -> Tensor:
        """All vectors side by side, (N, heads × dim)."""
        return torch.cat([after for _, after in self(pixels)], 1)

    def embed(self, pixels: Tensor) -> Tensor:
        """The test-time embedding, (N, heads × dim)."""
        return self.embed_standardised(self.standardised(pixels))

    def embed_standardised(self, images: Tensor) -> Tensor:
        """The same, of images (N, 3, H, W) that are standardised already."""
        length = self.heads * self.dim
        if self.settings.mirror:
            images = _with_mirror_images(images)
        embedding = torch.cat([after for _, after in self._branches(images)], 1)
        if self.settings.mirror:
            views = embedding.reshape(-1, 2 * length)
            embedding = (views[:, :length] + views[:, length:]) / 2
        if self.settings.normalise:
            by_head = embedding.reshape(-1, self.dim)
            lengths = (by_head * by_head).sum(1, keepdim=True).sqrt().clamp(min=1e-12)
            embedding = (by_head / lengths).reshape(-1, length) / self.heads**0.5
        return embedding

    def smaller_input(self, scale: float) -> tuple[int, int]:
        """The (height, width) nearest to `scale` times the input's that the branches can take."""
        height, width = self.settings.height, self.settings.width
        if self.rows_per_stripe is None:
            return height, width
        # A last stage halves its maps, so it needs two rows and two columns.
        rows = min(max(round(scale * self.rows_per_stripe), 2), self.rows_per_stripe)
        share = rows / self.rows_per_stripe
        if isinstance(self.trunk, PlainTrunk) and share < 1:
            patch_width = self.trunk.vit.patch_embed.patch_size[1]
            return round(share * height), patch_width * max(round(share * width / patch_width), 1)
        return round(share * height), max(round(share * width), min(width, 2 * RESNET_ROW_HEIGHT))

    def keep_patches(self, share: float) -> None:
        """Have a plain vision transformer train on a random share of each image's patches."""
        if isinstance(self.trunk, PlainTrunk):
            self.trunk.kept_patches = share

    def depths(self) -> dict[Tensor, int]:
        """For each of the trunk's weights, how many blocks it lies below the last stage."""
        blocks = enumerate(reversed(self.blocks), 1)
        return {weight: depth for depth, block in blocks for weight in block.parameters()}

    def reductions(self) -> list[Tensor]:
        return [weight for name, weight in self.named_parameters() if name.endswith(".reduction")]

    def freeze(self, layers: int) -> None:
        """Keep the weights of the stem and the first `layers` − 1 stages. Statistics adapt."""
        if layers > len(self.layers):
            raise ReidError(
                f"train.frozen_layers is {layers}, and the trunk of {self.settings.backbone} has "
                f"{len(self.layers)}."
            )
        for layer in self.layers[:layers]:
            layer.requires_grad_(False)


def _with_mirror_images(images: Tensor) -> Tensor:
    """Each image (3, H, W), and after it its mirror image."""
    channels, height, width = map(int, images.shape[1:])
    if torch.jit.is_tracing():  # `flip` would export as a backward slice, which OpenCV 4 refuses.
        mirrored = images.index_select(3, torch.arange(width - 1, -1, -1))
        return torch.cat([images, mirrored], 1).reshape(-1, channels, height, width)
    pixels = images.permute(0, 2, 3, 1)  # The CPU's convolution is fastest with channels last.
    return torch.stack([pixels, pixels.flip(2)], 1).flatten(0, 1).permute(0, 3, 1, 2)


def _remove_stride(stage: nn.Module) -> None:
    for module in stage.modules():
        if isinstance(module, nn.Conv2d) and module.stride == (2, 2):
            module.stride = (1, 1)
        elif isinstance(module, nn.AvgPool2d) and module.stride in (2, (2, 2)):
            module.kernel_size, module.stride, module.padding = 1, 1, 0


@torch.no_grad()
def _try_pooling(settings: NetworkSettings, trunk: nn.Module, branch: Branch) -> None:
    maps = trunk.eval()(torch.zeros(2, 3, settings.height, settings.width))
    require_vectors(settings.pooling, branch.pooling, branch.eval().layer4(branch.cut(maps)))


@torch.no_grad()
def _trial_run(backbone: Backbone, stripes: int, settings: NetworkSettings) -> tuple[int, int]:
    """A stripe's rows as it leaves the trunk, and its channels as it leaves the last stage."""
    size = f"{settings.backbone} at {settings.height} × {settings.width}"
    try:
        maps = backbone.trunk.eval()(torch.zeros(1, 3, settings.height, settings.width))
        if (rows := maps.shape[2]) % stripes:
            raise ReidError(
                f"The trunk of {size} gives {rows} rows, which cannot be cut into {stripes} "
                "stripes. Change network.height or network.stripes."
            )
        stripe = maps[:, :, : rows // stripes]
        return stripe.shape[2], backbone.last_stage.eval()(stripe).shape[1]
    except RuntimeError as error:
        raise ReidError(
            f"{size} does not run on {stripes} stripe(s) with a last stride of "
            f"{settings.last_stride}: {error}"
        ) from error
