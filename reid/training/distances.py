"""Distances within a batch, for the metric losses."""

from torch import Tensor

FAR = 1e9  # Finite, so that an anchor with nothing to mine gives no NaN.


def distances(x: Tensor) -> Tensor:
    """Euclidean and not squared: (N, D) to (N, N)."""
    x = x - x.mean(0)
    square = x.square().sum(1)
    # The floor keeps the root's gradient finite where two rows are the same.
    return (square[:, None] + square - 2 * x @ x.T).clamp(min=1e-12).sqrt()
