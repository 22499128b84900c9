import numpy as np
from pydantic import PositiveInt

from reid.models.classic.learners.base import Learner, Sample
from reid.models.classic.projection import Projection


class Euclid(Learner):
    """Euclidean distance between principal components: nothing is learnt from the labels."""

    components: PositiveInt = 1000
    """leading principal components to compare"""

    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        return Projection.linear(np.eye(sample.x.shape[1]))
