"""What a metric learner is: settings, and a `fit` that gives a projection."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from reid.arrays import Floats
from reid.data.labels import Labels, Matches
from reid.errors import ReidError
from reid.models.classic.projection import Projection
from reid.settings.section import Section


@dataclass(frozen=True)
class Sample:
    """Training vectors (N, D). Two of them are a positive pair if they would be a match."""

    x: Floats
    labels: Labels

    def positive_pairs(self) -> Matches:
        matches = Matches.between(self.labels, self.labels)
        if len(matches.gallery) == 0 or len(set(self.labels.person)) < 2:
            raise ReidError(
                "A metric learner needs two training people, and one who is seen from two "
                "cameras. Add people, or switch methods.lomo off."
            )
        return matches

    def draw_pairs(
        self, most: int, negatives_each: int, rng: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Differences of up to `most` positive pairs and of random negative ones, labelled ±1."""
        matches = self.positive_pairs()
        once = np.flatnonzero(matches.owner < matches.gallery)
        chosen = rng.permutation(once)[:most]
        a, b = rng.integers(len(self.x), size=(2, negatives_each * len(chosen)))
        strangers = self.labels.person[a] != self.labels.person[b]
        first = np.concatenate([matches.owner[chosen], a[strangers]])
        second = np.concatenate([matches.gallery[chosen], b[strangers]])
        sign = np.where(np.arange(len(first)) < len(chosen), 1, -1).astype(np.float32)
        return self.x[first] - self.x[second], sign


class Learner(Section):
    components: PositiveInt = 100
    """leading principal components to learn from"""

    def fit(self, x: Floats, labels: Labels, rng: np.random.Generator) -> Projection:
        return self.learn(Sample(np.ascontiguousarray(x[:, : self.components]), labels), rng)

    @abstractmethod
    def learn(self, sample: Sample, rng: np.random.Generator) -> Projection:
        """The map under which Euclidean distance is the learnt metric."""


def factor(metric: Floats) -> Floats:
    """W such that WWᵀ is the nearest positive semi-definite matrix to `metric`."""
    values, vectors = np.linalg.eigh(metric)
    keep = values >= min(values[-1], 1e-12)
    return vectors[:, keep] * np.sqrt(np.abs(values[keep]))
