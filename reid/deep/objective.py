"""The training objective: cross-entropy on every vector, plus a metric loss on each branch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid.deep.losses import metric_loss
from reid.deep.settings import LossSettings

CURVES = ("loss", "cross_entropy", "metric_loss", "active_anchors", "accuracy", "spread")


class Objective(nn.Module):
    """Holds the classifiers, one for each vector. They are dropped after training."""

    def __init__(self, settings: LossSettings, heads: int, dim: int, people: int) -> None:
        super().__init__()
        self.settings = settings
        self.classifiers = nn.Parameter(0.001 * torch.randn(heads, dim, people))

    def forward(
        self, branches: list[tuple[Tensor, Tensor]], labels: Tensor, margin: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The loss, and the detached values of CURVES."""
        s = self.settings
        heads, dim, _ = self.classifiers.shape
        vectors = torch.cat([after for _, after in branches], 1).unflatten(1, (heads, dim))
        logits = torch.einsum("nhd,hdp->nph", vectors, self.classifiers)
        targets = labels[:, None].expand(-1, heads)
        cross_entropy = heads * F.cross_entropy(logits, targets, label_smoothing=s.label_smoothing)
        metric = active = torch.zeros_like(cross_entropy)
        if s.metric != "none":
            for before, after in branches:
                term, share = metric_loss(s.metric, before if s.bn_neck else after, labels, margin)
                metric, active = metric + term, active + share / len(branches)
        loss = s.cross_entropy_weight * cross_entropy + s.metric_weight * metric
        accuracy = (logits.argmax(1) == targets).float().mean()
        spread = vectors.std(0).mean()
        return loss, torch.stack([loss, cross_entropy, metric, active, accuracy, spread]).detach()
