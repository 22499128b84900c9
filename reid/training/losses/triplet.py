"""The triplet loss, as the mean over all triplets: what drawing them at random gives on average."""

from torch import Tensor

from reid.training.distances import distances


def triplet(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    d = distances(x)
    valid = positive[:, :, None] & negative[:, None, :]
    hinge = (d[:, :, None] - d[:, None, :] + margin).relu()
    return (hinge * valid).sum((1, 2)) / valid.sum((1, 2)).clamp(min=1)
