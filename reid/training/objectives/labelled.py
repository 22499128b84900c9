"""The paper's objective: cross-entropy on every vector, plus a metric loss on each branch."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from reid.arrays import Ints
from reid.settings.training import LossSettings
from reid.settings.user_code import Custom
from reid.training.objectives.base import Branches, Epoch, Objective


class LabelledObjective(Objective):
    """Holds the classifiers, one for each vector."""

    curves = ("loss", "cross_entropy", "metric_loss", "active_anchors", "accuracy", "spread")

    def __init__(
        self,
        settings: LossSettings,
        heads: int,
        dim: int,
        labels: Ints,
        custom: Custom | None = None,
    ) -> None:
        super().__init__(settings, custom)
        self.labels = labels
        spread = dim**-0.5 if settings.classifier == "cosine" else 0.001
        self.classifiers = nn.Parameter(spread * torch.randn(heads, dim, int(labels.max()) + 1))

    def epoch(self) -> Epoch:
        return Epoch(self.labels, self.labels)

    def forward(
        self, branches: Branches, targets: Tensor, margin: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        s = self.settings
        heads, dim, _ = self.classifiers.shape
        vectors = torch.cat([after for _, after in branches], 1).unflatten(1, (heads, dim))
        scores, logits = self._classify(vectors, targets)
        by_head = targets[:, None].expand(-1, heads)
        cross_entropy = heads * F.cross_entropy(logits, by_head, label_smoothing=s.label_smoothing)
        metric, active = self.metric_term(branches, targets, margin)
        loss = s.cross_entropy_weight * cross_entropy + s.metric_weight * metric
        accuracy = (scores.argmax(1) == by_head).float().mean()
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
