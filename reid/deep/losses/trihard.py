"""TriHard (Hermans, Beyer and Leibe, 2017): max(0, max d(a,p) − min d(a,n) + margin)."""

from torch import Tensor

from reid.deep.distances import FAR, distances


def trihard(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    d = distances(x)
    hardest_positive = d.masked_fill(~positive, -FAR).amax(1)
    return (hardest_positive - d.masked_fill(~negative, FAR).amin(1) + margin).relu()
