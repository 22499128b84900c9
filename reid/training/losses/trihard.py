"""TriHard (Hermans, Beyer and Leibe, 2017): max(0, max d(a,p) − min d(a,n) + margin)."""

from torch import Tensor

from reid.training.distances import FAR, distances


def trihard(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    return (hardest_gap(x, positive, negative) + margin).relu()


def hardest_gap(x: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """How much farther each anchor's farthest positive is than its nearest negative."""
    d = distances(x)
    farthest = d.masked_fill(~positive, -FAR).max(1).values
    return farthest - d.masked_fill(~negative, FAR).min(1).values
