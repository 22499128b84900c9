import numpy as np
from pydantic import PositiveFloat

from reid.models.classic.learners.base import Learner, Sample, factor
from reid.models.classic.learners.covariances import pair_covariances
from reid.models.classic.projection import Projection


class Kissme(Learner):
    """KISS metric learning (Köstinger, Hirzer, Wohlhart, Roth and Bischof, CVPR 2012).

    The log-likelihood ratio of two Gaussians over differences: M = Σ_I⁻¹ − Σ_E⁻¹, with its negative
    eigenvalues clipped.
    """

    regularisation: PositiveFloat = 1e-6
    """added to the diagonals, so that few people still give an inverse"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        ridge = self.regularisation * np.eye(sample.x.shape[1])
        intra, extra = (np.linalg.inv(matrix + ridge) for matrix in pair_covariances(sample))
        return Projection.linear(factor(intra - extra))
