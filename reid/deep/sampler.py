"""P×K batches: P different people, K images of each."""

import numpy as np

from reid.arrays import Ints
from reid.errors import ReidError


def require_people(people: int, images: int, per_batch: int) -> None:
    if people < per_batch:
        raise ReidError(
            f"A batch needs {per_batch} different people, and training has {people} people "
            f"({images} images). Add people, or lower train.people_per_batch."
        )


def steps_per_epoch(images: int, p: int, k: int) -> int:
    return -(-images // (p * k))


def epoch_batches(labels: Ints, p: int, k: int, rng: np.random.Generator) -> Ints:
    """Image positions, (steps, P × K), for labels that run from 0 without gaps.

    People are drawn in proportion to their images, and each person's images in a shuffled cycle,
    so that an epoch sees most images about once. A person with fewer than K images repeats them.
    """
    counts = np.bincount(labels)
    require_people(len(counts), len(labels), p)
    shuffled = np.lexsort((rng.random(len(labels)), labels))
    first, used = np.cumsum(counts) - counts, np.zeros_like(counts)
    batches = np.empty((steps_per_epoch(len(labels), p, k), p * k), np.int64)
    for batch in batches:
        unseen = np.maximum(counts - used, 0.1)
        people = rng.choice(len(counts), p, replace=False, p=unseen / unseen.sum())
        turn = (used[people, None] + np.arange(k)) % counts[people, None]
        batch[:] = shuffled[first[people, None] + turn].ravel()
        used[people] += k
    return batches
