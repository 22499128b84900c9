"""Cutting a timm vision transformer before its last block, as TransReID does (He et al., 2021).

The patch tokens are laid out as a map, so stripes work as they do on a ResNet. Under
`network.pooling: class_token`, the map has one more column, its first, with the class token in
every row. Each stripe so brings its own copy to the last block, where it attends to that stripe.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid.models.deep.backbones.base import Backbone


class PatchMaps(nn.Module):
    """The trunk of a transformer of any design, run by timm at the size that it was built for."""

    def __init__(self, vit: Any) -> None:
        super().__init__()
        self.vit = vit

    def forward(self, images: Tensor) -> Tensor:
        """Images (N, 3, H, W) to their patches' tokens (N, C, H / patch, W / patch)."""
        tokens = self.vit.forward_features(images)[:, self.vit.num_prefix_tokens :]
        return tokens.unflatten(1, self.vit.patch_embed.grid_size).permute(0, 3, 1, 2)


class PlainTrunk(nn.Module):
    """The trunk of a plain ViT, which can also train on smaller images and on fewer patches.

    In training, each row of patches keeps a random share `kept_patches` of itself. What is left is
    a narrower map, whose stripes are still the same parts of the body.
    """

    def __init__(self, vit: Any, with_class_token: bool) -> None:
        super().__init__()
        self.vit, self.with_class_token, self.kept_patches = vit, with_class_token, 1.0

    def forward(self, images: Tensor) -> Tensor:
        """Images (N, 3, H, W) to maps (N, C, rows, columns)."""
        vit = self.vit
        patches = vit.patch_embed.norm(vit.patch_embed.proj(images).permute(0, 2, 3, 1))
        rows, columns, channels = map(int, patches.shape[1:])
        patches = patches + self._positions(rows, columns)
        if self.training and self.kept_patches < 1:
            columns = max(round(self.kept_patches * columns), 1)
            kept = torch.rand(patches.shape[:3], device=patches.device).argsort(2)[:, :, :columns]
            patches = patches.gather(2, kept[..., None].expand(-1, -1, -1, channels))
        patches = patches.reshape(-1, rows * columns, channels)
        tokens = torch.cat([self._prefix().expand(patches.shape[0], -1, -1), patches], 1)
        tokens = vit.blocks(vit.norm_pre(tokens))
        maps = tokens[:, vit.num_prefix_tokens :].reshape(-1, rows, columns, channels)
        if self.with_class_token:
            maps = torch.cat([tokens[:, None, :1].expand(-1, rows, -1, -1), maps], 2)
        return maps.permute(0, 3, 1, 2)

    def _prefix(self) -> Tensor:
        """The class token and any registers, (1, count, C)."""
        vit = self.vit
        prefix = torch.cat([t for t in (vit.cls_token, vit.reg_token) if t is not None], 1)
        return prefix if vit.no_embed_class else prefix + vit.pos_embed[:, : vit.num_prefix_tokens]

    def _positions(self, rows: int, columns: int) -> Tensor:
        """The patches' position embeddings, (1, rows, columns, C)."""
        grid = self.vit.patch_embed.grid_size
        positions: Tensor = self.vit.pos_embed[:, -grid[0] * grid[1] :].reshape(1, *grid, -1)
        if (rows, columns) == grid:
            return positions
        resized = F.interpolate(positions.permute(0, 3, 1, 2), (rows, columns), mode="bicubic")
        return resized.permute(0, 2, 3, 1)


class OnTokens(nn.Sequential):
    def forward(self, input: Tensor) -> Tensor:
        """Maps to maps, each cell being a token."""
        tokens = super().forward(input.flatten(2).transpose(1, 2))
        return tokens.transpose(1, 2).unflatten(2, input.shape[2:])


class OnClassToken(nn.Module):
    """The last block and norm. Only the class token's output is needed, at a quarter the cost."""

    def __init__(self, block: Any, norm: nn.Module) -> None:
        super().__init__()
        self.block, self.norm = block, norm

    def forward(self, maps: Tensor) -> Tensor:
        """Maps whose first column is the class token, to maps of one cell."""
        block, attention, channels = self.block, self.block.attn, int(maps.shape[1])
        token, weights, values = self.attend(maps)
        attended = attention.proj(attention.norm((weights @ values).reshape(-1, 1, channels)))
        token = token + block.drop_path1(block.ls1(attended))
        token = token + block.drop_path2(block.ls2(block.mlp(block.norm2(token))))
        return self.norm(token).reshape(-1, channels, 1, 1)

    def attend(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The class token, its weights (N, heads, 1, 1 + patches) and the values."""
        block, attention = self.block, self.block.attn
        channels, rows, columns = map(int, maps.shape[1:])
        cells = maps.permute(0, 2, 3, 1)
        token, patches = cells[:, 0, :1], cells[:, :, 1:]
        count = rows * (columns - 1)
        tokens = torch.cat([token, patches.reshape(-1, count, channels)], 1)
        qkv = attention.qkv(block.norm1(tokens))
        by_head = qkv.reshape(-1, 1 + count, 3, attention.num_heads, attention.head_dim)
        queries, keys, values = by_head.permute(2, 0, 3, 1, 4).unbind(0)
        query = attention.scale * attention.q_norm(queries[:, :, :1])
        weights = (query @ attention.k_norm(keys).transpose(2, 3)).softmax(3)
        return token, weights, values


def cut_transformer(vit: Any, with_class_token: bool) -> Backbone:
    plain = is_plain_vit(vit)
    last = vit.blocks[-1], vit.norm
    last_stage = OnClassToken(*last) if with_class_token else OnTokens(*last)
    vit.blocks, vit.norm = vit.blocks[:-1], nn.Identity()
    for name in ("attn_pool", "fc_norm", "head"):  # They follow the blocks, and are never run.
        setattr(vit, name, None)
    # The position embedding and the class token are the transformer's own parameters.
    stem = nn.ModuleList([vit.patch_embed, nn.ParameterList(vit.parameters(recurse=False))])
    quarter = max((len(vit.blocks) + 1) // 4, 1)
    stages = [vit.blocks[n * quarter : (n + 1) * quarter] for n in range(3)]
    trunk = PlainTrunk(vit, with_class_token) if plain else PatchMaps(vit)
    return Backbone(trunk, last_stage, (stem, *stages), any_size=plain, blocks=(stem, *vit.blocks))


def is_plain_vit(model: Any) -> bool:
    """Whether it is timm's ViT, with a class token, learned positions and the usual blocks."""
    if type(model).__name__ != "VisionTransformer" or not hasattr(model, "num_prefix_tokens"):
        return False
    parts = (model.patch_embed, model.blocks[-1], getattr(model.blocks[-1], "attn", None))
    usual = [type(part).__name__ for part in parts] == ["PatchEmbed", "Block", "Attention"]
    return usual and model.cls_token is not None and model.pos_embed is not None


def unfuse_attention(network: nn.Module) -> None:
    """For a CPU, where on so few tokens two matrix products beat PyTorch's fused kernel.

    In bfloat16 they take half its time, and a sixth of it with the backward pass.
    """
    for module in network.modules():
        if hasattr(module, "fused_attn"):
            module.fused_attn = False  # type: ignore[assignment]
