"""Covariances of the differences between images, without forming a single pair."""

import numpy as np
from scipy.sparse import csr_array

from reid.arrays import Floats, Ints
from reid.models.classic.learners.base import Sample


def pair_covariances(sample: Sample) -> tuple[Floats, Floats]:
    """Σ_I over pairs of one person and Σ_E over pairs of two, both across cameras only."""
    sample.positive_pairs()
    known = sample.labels.group >= 0
    x = sample.x[known].astype(np.float64)
    person, camera = sample.labels.person[known], sample.labels.group[known]
    everyone, people = np.zeros_like(person), person * (camera.max() + 1) + camera
    intra, intra_pairs = _scatter_between(x, person, people)
    total, total_pairs = _scatter_between(x, everyone, camera)
    return intra / intra_pairs, (total - intra) / (total_pairs - intra_pairs)


def _scatter_between(x: Floats, outer: Ints, inner: Ints) -> tuple[Floats, float]:
    """Σ (a − b)(a − b)ᵀ over the pairs that share `outer` and not `inner`, and their number.

    Over all pairs of a set of n vectors with sum s, that is n Σ xxᵀ − ssᵀ.
    """
    partners, products = [], []
    for labels in (outer, inner):
        _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
        sums = csr_array((np.ones(len(x)), (codes, np.arange(len(x))))) @ x
        partners.append(counts[codes])
        products.append(sums.T @ sums)
    weight = partners[0] - partners[1]
    return (x.T * weight) @ x - products[0] + products[1], weight.sum() / 2
