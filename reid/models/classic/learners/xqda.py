import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.linalg import eigh

from reid.models.classic.learners.base import Learner, Sample
from reid.models.classic.learners.covariances import pair_covariances
from reid.models.classic.projection import Projection


class Xqda(Learner):
    """Cross-view quadratic discriminant analysis (Liao, Hu, Zhu and Li, CVPR 2015).

    Keeps the solutions of Σ_E v = λ Σ_I v with λ > 1. In their basis Σ_I is the identity and Σ_E is
    diag(λ), so the metric Σ_I⁻¹ − Σ_E⁻¹ is diag(1 − 1/λ).
    """

    components: PositiveInt = 1000
    """leading principal components to learn from"""
    regularisation: PositiveFloat = 1e-3
    """added to the diagonal of the within-person covariance"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        intra, extra = pair_covariances(sample)
        values, vectors = eigh(extra, intra + self.regularisation * np.eye(len(intra)))
        if values[-1] <= 1:
            return Projection.linear(vectors[:, -1:])
        keep = values > 1
        return Projection.linear(vectors[:, keep] * np.sqrt(1 - 1 / values[keep]))
