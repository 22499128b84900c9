"""Metric losses on a P×K batch, mined by masks. Each is in a file of its own name.

A loss takes embeddings (N, D), masks (N, N) of every anchor's positives and negatives, and a
margin, and returns the loss of each anchor (N,).
"""

from collections.abc import Callable

import torch
from torch import Tensor

from reid.settings.user_code import Custom, with_settings
from reid.training.losses.adaptive import adaptive
from reid.training.losses.adaptive_cosine import adaptive_cosine
from reid.training.losses.soft_trihard import soft_trihard
from reid.training.losses.top_heavy import top_heavy
from reid.training.losses.trihard import trihard
from reid.training.losses.triplet import triplet

MetricLoss = Callable[[Tensor, Tensor, Tensor, Tensor | float], Tensor]
METRIC_LOSSES: dict[str, MetricLoss] = {
    "adaptive": adaptive,
    "adaptive_cosine": adaptive_cosine,
    "trihard": trihard,
    "soft_trihard": soft_trihard,
    "triplet": triplet,
    "top_heavy": top_heavy,
}


def find_loss(name: str, custom: Custom | None = None) -> MetricLoss:
    """One of ours, or the user's own as package.module:function."""
    return METRIC_LOSSES.get(name) or with_settings(name, custom or {}, 4)


def metric_loss(
    loss: MetricLoss, x: Tensor, labels: Tensor, margin: Tensor | float
) -> tuple[Tensor, Tensor]:
    """The mean loss, and the share of anchors whose loss is not zero.

    An anchor is not its own positive. One without a positive or a negative adds nothing.
    """
    same = labels[:, None] == labels
    positive = same & ~torch.eye(len(x), dtype=torch.bool, device=x.device)
    usable = positive.any(1) & (~same).any(1)
    with torch.autocast(x.device.type, enabled=False):
        losses = loss(x.float(), positive, ~same, margin) * usable
    count = usable.sum().clamp(min=1)
    return losses.sum() / count, (losses > 0).sum() / count
