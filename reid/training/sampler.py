"""P×K batches: P different people, K images of each."""

import numpy as np

from reid.arrays import Ints


def steps_per_epoch(images: int, p: int, k: int) -> int:
    return -(-images // (p * k))


def epoch_batches(labels: Ints, p: int, k: int, rng: np.random.Generator) -> Ints:
    """Image positions, (steps, P × K), for labels that run from 0 without gaps. -1 is not drawn.

    People are drawn in proportion to their images, and each person's images in a shuffled cycle,
    so that an epoch sees most images about once. A person with fewer than K images repeats them.
    With fewer than P people, which linking tracks can leave, people repeat too.
    """
    counts = np.bincount(labels[labels >= 0])
    shuffled = np.lexsort((rng.random(len(labels)), labels))[(labels < 0).sum() :]
    first, used = np.cumsum(counts) - counts, np.zeros_like(counts)
    batches = np.empty((steps_per_epoch(len(labels), p, k), p * k), np.int64)
    for batch in batches:
        unseen = np.maximum(counts - used, 0.1)
        people = rng.choice(len(counts), p, replace=len(counts) < p, p=unseen / unseen.sum())
        turn = (used[people, None] + np.arange(k)) % counts[people, None]
        batch[:] = shuffled[first[people, None] + turn].ravel()
        used[people] += k
    return batches
