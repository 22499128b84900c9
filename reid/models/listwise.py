"""SLTRL's listwise loss, shared by the metric learner and the network.

For a probe, one positive and its N negatives, with δ_j = s(probe, positive) − s(probe, negative_j)
in ascending order:

    loss = max over k = 0…N of  Φ(k) − (scale/N) Σ_{j≤k} δ_j       Φ(k) = Σ_{j≤k} a_j / Σ_{j≤N} a_j

Wang, Sang, Wang and Gao, "Similarity Learning with Top-heavy Ranking Loss for Person
Re-identification", IEEE Signal Processing Letters, 2016.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

RANK_WEIGHTS: dict[str, Callable[[Tensor], Tensor]] = {
    "top": lambda rank: rank**-2,
    "auc": torch.ones_like,
    "zero_one": lambda rank: (rank == 1).to(rank.dtype),
}


def listwise_loss(
    positive: Tensor, similarity: Tensor, negative: Tensor, weights: str = "top", scale: float = 4
) -> Tensor:
    """The loss of each probe, shape (P,).

    positive: (P,) similarity to the probe's positive.
    similarity: (P, G) similarity to every image.
    negative: (P, G) True for the images of other people.
    """
    count = negative.sum(1).clamp(min=1)
    with torch.no_grad():
        delta = (positive[:, None] - similarity).masked_fill_(~negative, torch.inf)
        ordered = _sorted_rows(delta)
        rank = torch.arange(1, delta.shape[1] + 1, dtype=delta.dtype, device=delta.device)
        mass = RANK_WEIGHTS[weights](rank).cumsum(0)
        phi = mass / mass[count - 1, None]
        worst, k = (phi - scale / count[:, None] * ordered.cumsum(1)).max(1, keepdim=True)
        offenders = ((delta <= ordered.gather(1, k)) & negative & (worst > 0)).to(delta.dtype)
    # The maximum is linear in the δ of the k offenders, so only they carry a gradient.
    linear = scale / count * ((offenders * similarity).sum(1) - offenders.sum(1) * positive)
    return worst[:, 0].clamp(min=0) + (linear - linear.detach())


def _sorted_rows(values: Tensor) -> Tensor:
    # NumPy's vectorised sort is over ten times faster than torch's on a CPU.
    return torch.from_numpy(np.sort(values.numpy())) if values.is_cpu else values.sort().values
