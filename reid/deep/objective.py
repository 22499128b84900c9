"""The training objective: cross-entropy on every vector, plus a metric loss on each branch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid.deep.losses import find_loss, metric_loss
from reid.deep.settings import LossSettings

CURVES = ("loss", "cross_entropy", "metric_loss", "active_anchors", "accuracy", "spread")


class Objective(nn.Module):
    """Holds the classifiers, one for each vector. They are dropped after training."""

    def __init__(self, settings: LossSettings, heads: int, dim: int, people: int) -> None:
        super().__init__()
        self.settings = settings
        self.metric = None if settings.metric == "none" else find_loss(settings.metric)
        spread = dim**-0.5 if settings.classifier == "cosine" else 0.001
        self.classifiers = nn.Parameter(spread * torch.randn(heads, dim, people))

    def forward(
        self, branches: list[tuple[Tensor, Tensor]], labels: Tensor, margin: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The loss, and the detached values of CURVES."""
        s = self.settings
        heads, dim, _ = self.classifiers.shape
        vectors = torch.cat([after for _, after in branches], 1).unflatten(1, (heads, dim))
        scores, logits = self._classify(vectors, labels)
        targets = labels[:, None].expand(-1, heads)
        cross_entropy = heads * F.cross_entropy(logits, targets, label_smoothing=s.label_smoothing)
        metric = active = torch.zeros_like(cross_entropy)
        if self.metric is not None:
            for before, after in branches:
                mined = before if s.bn_neck else after
                term, share = metric_loss(self.metric, mined, labels, margin)
                metric, active = metric + term, active + share / len(branches)
        loss = s.cross_entropy_weight * cross_entropy + s.metric_weight * metric
        accuracy = (scores.argmax(1) == targets).float().mean()
        spread = vectors.std(0).mean()
        return loss, torch.stack([loss, cross_entropy, metric, active, accuracy, spread]).detach()

    def _classify(self, vectors: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """Vectors (N, heads, dim) to scores (N, people, heads), and the logits for the loss.

        `cosine` is CosFace (Wang et al., 2018).
        """
        s = self.settings
        if s.classifier == "linear":
            logits = torch.einsum("nhd,hdp->nph", vectors, self.classifiers)
            return logits, logits
        units, centres = F.normalize(vectors, dim=2), F.normalize(self.classifiers, dim=1)
        cosines = torch.einsum("nhd,hdp->nph", units, centres)
        own = labels[:, None] == torch.arange(cosines.shape[1], device=labels.device)
        return cosines, s.cosine_scale * (cosines - s.cosine_margin * own[..., None])
