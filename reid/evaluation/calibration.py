"""The distance beyond which a search answers "no match".

How near a stranger comes to somebody depends on the gallery's size and on who is in it. So it is
measured in the gallery itself: each labelled person is a stranger to the images of all the others.
"""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid.arrays import Floats
from reid.data.features import FeatureTable
from reid.data.labels import Labels

FALSE_MATCH_RATE = 0.05
MOST_PROBES = 1500
FEWEST_FINDABLE = 20
# With 95% confidence, the true false-match rate is at most TOLERANCE times the one asked for.
TOLERANCE, Z_95 = 1.25, 1.645


@dataclass(frozen=True)
class Threshold:
    """In a gallery of `gallery_size` images, a stranger comes nearer than `distance` to something
    in a share `false_match_rate` of searches. A known person does so to one of their matches in a
    share `true_match_rate`, which is None if too few people have a match to tell.
    """

    distance: float
    false_match_rate: float
    true_match_rate: float | None
    gallery_size: int


@dataclass(frozen=True)
class Calibration:
    """Probe images' distances to their nearest stranger and, if they have one, nearest match.

    The probes show `people` people, of whom `findable` have a match.
    """

    strangers: list[float]
    matches: list[float]
    people: int
    findable: int
    gallery_size: int

    @classmethod
    def measure(
        cls, embeddings: Floats, labels: Labels, unseen: NDArray[np.bool_]
    ) -> "Calibration":
        """Only `unseen` people are probes: a model keeps those it has trained on farther apart."""
        # Imported here, so that a search, which only reads a calibration, does not wait for numba.
        from reid.evaluation.neighbours import GALLERY_BLOCK, squared_distances

        probes = _probes(labels, unseen & (labels.person >= 0))
        strangers, matches = np.full((2, len(probes)), np.inf)
        for start in range(0, len(embeddings) if len(probes) else 0, GALLERY_BLOCK):
            part = np.arange(start, min(start + GALLERY_BLOCK, len(embeddings)))
            for rows, block in squared_distances(embeddings[probes], embeddings[part]):
                same, match = labels[probes[rows]].against(labels[part])
                strangers[rows] = np.minimum(strangers[rows], _least(block, ~same))
                matches[rows] = np.minimum(matches[rows], _least(block, match))
        people, found = labels.person[probes], np.isfinite(matches)
        counts = len(set(people)), len(set(people[found])), len(embeddings)
        return cls(np.sqrt(strangers).tolist(), np.sqrt(matches[found]).tolist(), *counts)

    def threshold(self, rate: float = FALSE_MATCH_RATE) -> Threshold | None:
        """None if there are too few people to measure so rare an event.

        The fewer they are, the stricter the threshold, so that bad luck does not raise the rate.
        """
        if self.people < people_needed(rate):
            return None
        most = min(TOLERANCE * rate, 1)
        share = np.clip(most - Z_95 * math.sqrt(most * (1 - most) / self.people), 0, rate)
        return self.at(float(share), rate, FEWEST_FINDABLE)

    def at(self, share: float, rate: float, fewest_findable: int) -> Threshold:
        distance = float(np.quantile(self.strangers, share, method="lower"))
        found = None
        if self.findable >= fewest_findable:
            found = float(np.mean(np.array(self.matches) < distance))
        return Threshold(distance, rate, found, self.gallery_size)


def people_needed(rate: float) -> int:
    return max(math.ceil(1 / rate), 2)


def calibrate(embeddings: Floats, labels: Labels) -> Threshold | None:
    """A plain estimate among held-out people, which describes a model and decides no search."""
    measured = Calibration.measure(embeddings, labels, np.ones(len(embeddings), bool))
    return measured.at(FALSE_MATCH_RATE, FALSE_MATCH_RATE, 1) if measured.people > 1 else None


def validation_threshold(table: FeatureTable) -> dict[str, Any] | None:
    """What a model's card records: the threshold among the table's validation people, if any."""
    unseen = table.subset("validation")
    threshold = calibrate(unseen.embeddings, unseen.labels())
    return asdict(threshold) if threshold else None


def _probes(labels: Labels, usable: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Up to MOST_PROBES rows, taken from the people in turn."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(usable))
    turn = pd.Series(rows).groupby(labels.person[rows]).cumcount().to_numpy()
    return rows[np.argsort(turn, kind="stable")][:MOST_PROBES]


def _least(block: Floats, where: NDArray[np.bool_]) -> Floats:
    least: Floats = np.where(where, block, np.inf).min(1)
    return least
