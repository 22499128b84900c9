"""SLTRL's listwise loss on cosine similarities, averaged over positives. It has no margin."""

from torch import Tensor
from torch.nn import functional as F

from reid.models.listwise import listwise_loss


def top_heavy(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    unit, n = F.normalize(x), len(x)
    similarity = unit @ unit.T
    by_pair = listwise_loss(
        similarity.flatten(), similarity.repeat_interleave(n, 0), negative.repeat_interleave(n, 0)
    )
    return (by_pair.view(n, n) * positive).sum(1) / positive.sum(1).clamp(min=1)
