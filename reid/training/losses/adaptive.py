"""Adaptive TriHard (Li, Yang and Chen, 2020): every pair counts, the harder the more.

max(0, Σ w_p d(a,p) − Σ w_n d(a,n) + margin), with w_p = softmax(d) and w_n = softmax(−d)

The weights are constants to the gradient. Otherwise the loss would also fall by moving weight to
the easier pairs, and so would push near positives away and pull far negatives in.
"""

from torch import Tensor

from reid.training.distances import FAR, distances


def adaptive(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    d = distances(x)
    w_p = d.masked_fill(~positive, -FAR).softmax(1).detach()
    w_n = (-d).masked_fill(~negative, -FAR).softmax(1).detach()
    return ((w_p * d).sum(1) - (w_n * d).sum(1) + margin).relu()
