"""TriHard with a soft margin (Hermans, Beyer and Leibe, 2017). It takes no margin.

log(1 + exp(max d(a,p) − min d(a,n)))
"""

from torch import Tensor
from torch.nn import functional as F

from reid.training.losses.trihard import hardest_gap


def soft_trihard(x: Tensor, positive: Tensor, negative: Tensor, margin: Tensor | float) -> Tensor:
    return F.softplus(hardest_gap(x, positive, negative))
