"""The adaptive loss's idea on cosine similarities s, with a soft margin. It takes no margin.

log(1 + Σ_p exp(−γ s(a,p)) · Σ_n exp(γ s(a,n)))

As in adaptive TriHard, a pair's share of the gradient is a softmax of how hard it is. The scale γ
keeps that softmax sharp on unit vectors. This is Sun et al.'s unified loss ("Circle Loss", 2020).
"""

from torch import Tensor
from torch.nn import functional as F

from reid.training.distances import FAR

SCALE = 16


def adaptive_cosine(
    x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float
) -> Tensor:
    unit = F.normalize(x)
    similarity = SCALE * unit @ unit.T
    far_positives = (-similarity).masked_fill(~positive, -FAR).logsumexp(1)
    near_negatives = similarity.masked_fill(~negative, -FAR).logsumexp(1)
    return F.softplus(far_positives + near_negatives)
