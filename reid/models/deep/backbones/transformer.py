"""Cutting a timm vision transformer before its last block, as TransReID does (He et al., 2021).

The patch tokens are laid out as a map, so stripes and pooling work as they do on a ResNet.
"""

from typing import Any

from torch import Tensor, nn

from reid.models.deep.backbones.base import Backbone


class PatchMaps(nn.Module):
    def __init__(self, vit: Any) -> None:
        super().__init__()
        self.vit = vit

    def forward(self, images: Tensor) -> Tensor:
        """Images (N, 3, H, W) to their patches' tokens (N, C, H / patch, W / patch)."""
        tokens = self.vit.forward_features(images)[:, self.vit.num_prefix_tokens :]
        return tokens.unflatten(1, self.vit.patch_embed.grid_size).permute(0, 3, 1, 2)


class OnTokens(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        """Maps to maps, each cell being a token."""
        tokens = super().forward(input.flatten(2).transpose(1, 2))
        return tokens.transpose(1, 2).unflatten(2, input.shape[2:])


def cut_transformer(vit: Any) -> Backbone:
    last_stage = OnTokens(vit.blocks[-1], vit.norm)
    vit.blocks, vit.norm = vit.blocks[:-1], nn.Identity()
    for name in ("attn_pool", "fc_norm", "head"):  # They follow the blocks, and are never run.
        setattr(vit, name, None)
    quarter = max((len(vit.blocks) + 1) // 4, 1)
    stages = [vit.blocks[n * quarter : (n + 1) * quarter] for n in range(3)]
    return Backbone(PatchMaps(vit), last_stage, (vit.patch_embed, *stages), any_size=False)
