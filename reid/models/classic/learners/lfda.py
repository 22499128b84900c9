import numpy as np
from pydantic import PositiveFloat
from scipy.linalg import eigh
from scipy.spatial.distance import cdist

from reid.models.classic.learners.base import Learner, Sample
from reid.models.classic.projection import Projection

SCALING_NEIGHBOUR = 7


class Lfda(Learner):
    """Local Fisher discriminant analysis (Sugiyama, 2007; for re-ID, Pedagadi et al., CVPR 2013).

    Fisher's criterion, with each pair of one person weighted by its affinity
    A = exp(−d² / σ_i σ_j), where σ is the distance to an image's seventh neighbour of that person.
    """

    regularisation: PositiveFloat = 0.1
    """added to the within-person scatter, as a share of its mean eigenvalue"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        x = sample.x.astype(np.float64)
        x -= x.mean(0)
        within, between = np.zeros((x.shape[1], x.shape[1])), x.T @ x
        for person in np.unique(sample.labels.person):
            own = x[sample.labels.person == person]
            n, d = len(own), cdist(own, own)
            sigma = np.sort(d)[:, min(SCALING_NEIGHBOUR, n - 1)].clip(1e-9)
            affinity = np.exp(-(d**2) / np.outer(sigma, sigma))
            local = own.T @ (np.diag(affinity.sum(1)) - affinity) @ own
            plain = own.T @ (n * np.eye(n) - 1) @ own
            within += local / n
            between += local * (1 / len(x) - 1 / n) - plain / len(x)
        ridge = self.regularisation * max(np.trace(within) / len(within), 1e-9)
        values, vectors = eigh(between, within + ridge * np.eye(len(within)))
        return Projection.linear(vectors * np.sqrt(values.clip(0)))
