import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.linalg.blas import dger

from reid.models.classic.learners.base import Learner, Sample, factor
from reid.models.classic.projection import Projection

MOST_POSITIVES, NEGATIVES_EACH = 2000, 10


class Itml(Learner):
    """Information-theoretic metric learning (Davis, Kulis, Jain, Sra and Dhillon, ICML 2007).

    The metric nearest to the identity in LogDet divergence that, up to slack, keeps positive pairs
    within the 5th percentile of distances and negative pairs beyond the 95th. Solved by cyclic
    Bregman projections (their Algorithm 1).
    """

    gamma: PositiveFloat = 10
    """price of slack; higher fits the constraints more closely"""
    sweeps: PositiveInt = 10
    """passes over the constraints"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        differences, sign = sample.draw_pairs(MOST_POSITIVES, NEGATIVES_EACH, rng)
        differences = differences.astype(np.float64)
        near, far = np.percentile((differences**2).sum(1), [5, 95]).clip(1e-9)
        slack, dual = np.array([near if s > 0 else far for s in sign]), np.zeros(len(sign))
        metric = np.eye(differences.shape[1], order="F")
        step = self.gamma / (self.gamma + 1)
        for _ in range(self.sweeps):
            for c in rng.permutation(len(sign)):
                image = metric @ differences[c]
                p = max(differences[c] @ image, 1e-12)
                alpha = min(dual[c], sign[c] * step * (1 / p - 1 / slack[c]))
                if alpha:
                    dual[c] -= alpha
                    slack[c] /= 1 + sign[c] * alpha * slack[c] / self.gamma
                    beta = sign[c] * alpha / (1 - sign[c] * alpha * p)
                    metric = dger(beta, image, image, a=metric, overwrite_a=True)
        return Projection.linear(factor(metric))
