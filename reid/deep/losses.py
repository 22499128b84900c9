"""Metric losses on a P×K batch, mined by masks.

Each takes embeddings (N, D), masks (N, N) of every anchor's positives and negatives, and a margin,
and returns the loss of each anchor (N,). Distances are Euclidean and not squared.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from reid.listwise import listwise_loss

MetricLoss = Callable[[Tensor, Tensor, Tensor, Tensor | float], Tensor]
FAR = 1e9  # Finite, so that an anchor with nothing to mine gives no NaN.


def distances(x: Tensor) -> Tensor:
    x = x - x.mean(0)
    square = x.square().sum(1)
    # The floor keeps the root's gradient finite where two rows are the same.
    return (square[:, None] + square - 2 * x @ x.T).clamp(min=1e-12).sqrt()


def adaptive(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    """max(0, Σ w_p d(a,p) − Σ w_n d(a,n) + margin); w_p = softmax(d), w_n = softmax(−d)."""
    d = distances(x)
    w_p = d.masked_fill(~positive, -FAR).softmax(1)
    w_n = (-d).masked_fill(~negative, -FAR).softmax(1)
    return F.relu((w_p * d).sum(1) - (w_n * d).sum(1) + margin)


def trihard(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    """max(0, max d(a,p) − min d(a,n) + margin). Hermans, Beyer and Leibe, 2017."""
    d = distances(x)
    hardest_positive = d.masked_fill(~positive, -FAR).amax(1)
    return F.relu(hardest_positive - d.masked_fill(~negative, FAR).amin(1) + margin)


def triplet(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    """The mean over all triplets, which is what drawing them at random gives on average."""
    d = distances(x)
    valid = positive[:, :, None] & negative[:, None, :]
    hinge = F.relu(d[:, :, None] - d[:, None, :] + margin)
    return (hinge * valid).sum((1, 2)) / valid.sum((1, 2)).clamp(min=1)


def top_heavy(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    """SLTRL's loss on cosine similarities, averaged over positives. It has no margin."""
    unit, n = F.normalize(x), len(x)
    similarity = unit @ unit.T
    by_pair = listwise_loss(
        similarity.flatten(), similarity.repeat_interleave(n, 0), negative.repeat_interleave(n, 0)
    )
    return (by_pair.view(n, n) * positive).sum(1) / positive.sum(1).clamp(min=1)


METRIC_LOSSES: dict[str, MetricLoss] = {
    "adaptive": adaptive,
    "trihard": trihard,
    "triplet": triplet,
    "top_heavy": top_heavy,
}


def metric_loss(
    name: str, x: Tensor, labels: Tensor, margin: Tensor | float
) -> tuple[Tensor, Tensor]:
    """The mean loss, and the share of anchors whose loss is not zero.

    An anchor is not its own positive. One without a positive or a negative adds nothing.
    """
    same = labels[:, None] == labels
    positive = same & ~torch.eye(len(x), dtype=torch.bool, device=x.device)
    usable = positive.any(1) & (~same).any(1)
    with torch.autocast(x.device.type, enabled=False):
        losses = METRIC_LOSSES[name](x.float(), positive, ~same, margin) * usable
    count = usable.sum().clamp(min=1)
    return losses.sum() / count, (losses > 0).sum() / count
