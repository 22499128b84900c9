"""The distance beyond which a search answers "no match"."""

from dataclasses import dataclass

import numpy as np

from reid.arrays import Floats
from reid.retrieval.labels import Labels
from reid.retrieval.neighbours import squared_distances

FALSE_MATCH_RATE = 0.05


@dataclass(frozen=True)
class Threshold:
    """In a gallery of `gallery_size` images, a stranger comes nearer than `distance` to something
    in a share `false_match_rate` of searches, and a known person to one of their own images from
    another camera in a share `true_match_rate`.
    """

    distance: float
    false_match_rate: float
    true_match_rate: float
    gallery_size: int


def calibrate(embeddings: Floats, labels: Labels) -> Threshold | None:
    """From people the model has not trained on. Each is a stranger to the images of the others."""
    strangers, matches = np.empty((2, len(embeddings)))
    if len(set(labels.person)) < 2:
        return None
    for rows, block in squared_distances(embeddings, embeddings):
        same = labels.person[rows, None] == labels.person
        match = same & (labels.group[rows, None] != labels.group)
        strangers[rows] = np.sqrt(block.min(1, where=~same, initial=np.inf))
        matches[rows] = np.sqrt(block.min(1, where=match, initial=np.inf))
    distance = float(np.quantile(strangers, FALSE_MATCH_RATE, method="lower"))
    found = (matches < distance).sum() / max(np.isfinite(matches).sum(), 1)
    return Threshold(distance, FALSE_MATCH_RATE, float(found), len(embeddings))
