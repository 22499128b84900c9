"""P×K batches: P different people, K images of each."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from reid.arrays import Ints
from reid.errors import ReidError
from reid.settings.user_code import Custom, with_settings

Sampler = Callable[[Ints, int, int, np.random.Generator], Ints]


def steps_per_epoch(images: int, p: int, k: int) -> int:
    return -(-images // (p * k))


def epoch_batches(labels: Ints, p: int, k: int, rng: np.random.Generator) -> Ints:
    """Image positions, (steps, P × K), for labels that run from 0 without gaps. -1 is not drawn.

    People are drawn in proportion to their images, and each person's images in a shuffled cycle,
    so that an epoch sees most images about once. A person with fewer than K images repeats them.
    With fewer than P people, which linking tracks can leave, people repeat too.
    """
    counts = np.bincount(labels[labels >= 0])
    by_person = np.lexsort((rng.random(len(labels)), labels))  # At random within a person.
    shuffled = by_person[labels[by_person] >= 0]
    first, used = np.cumsum(counts) - counts, np.zeros_like(counts)
    batches = np.empty((steps_per_epoch(len(labels), p, k), p * k), np.int64)
    for batch in batches:
        unseen = np.maximum(counts - used, 0.1)
        people = rng.choice(len(counts), p, replace=len(counts) < p, p=unseen / unseen.sum())
        turn = (used[people, None] + np.arange(k)) % counts[people, None]
        batch[:] = shuffled[first[people, None] + turn].ravel()
        used[people] += k
    return batches


def find_sampler(name: str | None, custom: Custom) -> Sampler:
    return partial(_own_batches, name, with_settings(name, custom, 4)) if name else epoch_batches


def _own_batches(
    name: str, function: Callable[..., Any], labels: Ints, p: int, k: int, rng: np.random.Generator
) -> Ints:
    """The user's function yields batches, and is called again until there are an epoch's worth."""
    drawn, steps = np.flatnonzero(labels >= 0), steps_per_epoch(len(labels), p, k)
    batches: list[Ints] = []
    while len(batches) < steps:
        more = list(map(np.asarray, islice(function(labels[drawn], p, k, rng), steps)))
        if not more or not all(_is_batch(batch, p * k, len(drawn)) for batch in more):
            raise ReidError(f"{name} must yield batches of {p * k} positions among its labels.")
        batches += more
    return drawn[np.stack(batches[:steps])]


def _is_batch(batch: Ints, size: int, images: int) -> bool:
    fits = batch.shape == (size,) and batch.dtype.kind in "iu"
    return fits and bool(batch.min() >= 0 and batch.max() < images)
