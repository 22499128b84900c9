"""Choosing a learner's settings by cross-validation over training people."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from reid.arrays import Floats
from reid.data.labels import Labels
from reid.errors import ReidError
from reid.evaluation.ranking import rank_embeddings
from reid.models.classic.learners.base import Learner
from reid.models.classic.pca import fit_pca
from reid.models.classic.projection import Projection
from reid.settings.schema import MOST_FOLDS

Mask = NDArray[np.bool_]


def held_out_folds(labels: Labels, validation: Mask, folds: int) -> list[Mask]:
    """The validation people first, then other fifths of the people."""
    others = np.unique(labels.person[~validation])
    rest = [np.isin(labels.person, others[part :: MOST_FOLDS - 1]) for part in range(folds - 1)]
    return [validation, *rest]


def fit_without(
    learners: Sequence[Learner], x: Floats, labels: Labels, held_out: Mask, seed: int
) -> list[Projection]:
    """Fit each learner, and a PCA before it, as if the held-out people were unknown."""
    pca = fit_pca(x[~held_out], x.shape[1])
    known = pca(x[~held_out]), labels[~held_out]
    return [learner.fit(*known, np.random.default_rng(seed)).after(pca) for learner in learners]


def choose(
    candidates: Sequence[Learner], x: Floats, labels: Labels, folds: Sequence[Mask], seed: int
) -> Learner:
    """The candidate with the best mAP on held-out people, each image against the others."""
    if len(candidates) == 1:
        return candidates[0]
    if not all(held_out.any() for held_out in folds):
        raise ReidError("Choosing among listed values needs validation people. Give one value.")
    totals = np.zeros(len(candidates))
    for held_out in folds:
        for number, projection in enumerate(fit_without(candidates, x, labels, held_out, seed)):
            y, own = projection(x[held_out]), labels[held_out]
            totals[number] += rank_embeddings(y, y, own, own).ap.sum()
    return candidates[int(totals.argmax())]
