"""Fusing methods: their embeddings side by side, each scaled so that squared distances add up."""

from collections.abc import Sequence

import numpy as np

from reid.arrays import Floats
from reid.retrieval.labels import Labels
from reid.retrieval.ranking import rank_embeddings

FACTORS = (0.25, 0.5, 2, 4)
ROUNDS = 2


def fuse(members: Sequence[Floats], scales: Sequence[float]) -> Floats:
    return np.hstack([np.float32(scale) * x for x, scale in zip(members, scales, strict=True)])


def choose_weights(members: Sequence[Floats], labels: Labels) -> tuple[list[float], list[float]]:
    """Weights that sum to 1, and the scales that realise them, from validation embeddings.

    Each member is brought to unit variance. From equal weights, one weight at a time is then
    multiplied by the factor that raises mAP most.
    """
    variances = np.array([x.var(0).sum() for x in members], np.float64)

    def quality(weights: Floats) -> float:
        fused = fuse(members, np.sqrt(weights / variances).tolist())
        return float(rank_embeddings(fused, fused, labels, labels).ap.sum())

    weights = np.ones(len(members))
    for member in list(range(len(members))) * ROUNDS:
        chosen = np.arange(len(members)) == member
        weights = max((weights * np.where(chosen, f, 1) for f in (1, *FACTORS)), key=quality)
    weights /= weights.sum()
    return weights.tolist(), np.sqrt(weights / variances).tolist()
