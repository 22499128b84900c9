"""Where a query's matches rank, found by counting the strangers that are nearer.

Nothing sorts the gallery and no full distance matrix exists. For each query, the distances of its
few matches are thresholds, and a compiled pass over a block of distances counts the other people's
images between them. A tie counts against the match.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numba import njit, prange

from reid.arrays import Floats, Ints
from reid.data.labels import Labels, Matches


@dataclass(frozen=True)
class Ranks:
    """For each query: its first match's rank (0 if it has no match), its AP and its INP."""

    first: Ints
    ap: Floats
    inp: Floats


def rank_embeddings(
    queries: Floats, gallery: Floats, q: Labels, g: Labels, block: tuple[int, int] = (4096, 4096)
) -> Ranks:
    """Rank by Euclidean distance, with the result that exact arithmetic in float64 gives.

    A float32 matrix product decides all but the near-ties, which are computed again exactly. So
    row order, block size and thread count change nothing.
    """
    matches = Matches.between(q, g)
    limits = _match_distances(queries, gallery, matches.start, matches.gallery)
    between = np.zeros(len(limits), np.int64)
    centre = queries.mean(0, dtype=np.float64).astype(gallery.dtype)
    rounding = (8 + np.sqrt(queries.shape[1])) * 2.0**-23
    near = np.empty(queries.shape, np.float32)
    near_norms = _centre(queries, centre, near)
    near *= -2
    buffer = np.empty(min(block[0], len(queries)) * min(block[1], len(gallery)), np.float32)
    far = np.empty(gallery[: block[1]].shape, np.float32)
    for g0 in range(0, len(gallery), block[1]):
        columns, far = slice(g0, g0 + block[1]), far[: len(gallery) - g0]
        far_norms = _centre(gallery[columns], centre, far)
        for q0 in range(0, len(queries), block[0]):
            rows = slice(q0, q0 + block[0])
            products = buffer[: len(near[rows]) * len(far)].reshape(-1, len(far))
            np.matmul(near[rows], far.T, out=products)
            _count(
                products,
                near_norms[rows],
                far_norms,
                rounding,
                queries[rows],
                gallery[columns],
                q.person[rows],
                g.person[columns],
                matches.start[q0:],
                limits,
                between,
            )
    return Ranks(*_summarise(matches.start, between))


def rank_distances(blocks: Iterable[Floats], q: Labels, g: Labels) -> Ranks:
    """Rank by given distances: consecutive blocks of queries, each against the whole gallery."""
    matches = Matches.between(q, g)
    owner = matches.owner
    limits, between = np.empty(len(owner)), np.zeros(len(owner), np.int64)
    unused, q0 = np.empty((0, 0), np.float32), 0
    for block in blocks:
        q1 = q0 + len(block)
        span = slice(matches.start[q0], matches.start[q1])
        values = block[owner[span] - q0, matches.gallery[span]]
        limits[span] = values[np.lexsort((values, owner[span]))]
        _count(
            block,
            np.zeros(len(block)),
            np.zeros(block.shape[1]),
            0.0,
            unused,
            unused,
            q.person[q0:q1],
            g.person,
            matches.start[q0:],
            limits,
            between,
        )
        q0 = q1
    return Ranks(*_summarise(matches.start, between))


@njit(cache=True, fastmath={"reassoc", "contract"})
def squared_distance(a: Floats, b: Floats) -> float:
    total = 0.0
    for i in range(len(a)):
        total += (np.float64(a[i]) - np.float64(b[i])) ** 2
    return total


@njit(cache=True, parallel=True, fastmath={"reassoc", "contract"})
def _centre(x: Floats, centre: Floats, out: Floats) -> Floats:
    """Returns squared norms. Centring keeps a large common offset from eating the precision."""
    norms = np.empty(len(x))
    for i in prange(len(x)):
        total = 0.0
        for j in range(x.shape[1]):
            out[i, j] = x[i, j] - centre[j]
            total += np.float64(out[i, j]) ** 2
        norms[i] = total
    return norms


@njit(cache=True, parallel=True)
def _match_distances(queries: Floats, gallery: Floats, start: Ints, match: Ints) -> Floats:
    limits = np.empty(len(match))
    for i in prange(len(queries)):
        for m in range(start[i], start[i + 1]):
            limits[m] = squared_distance(queries[i], gallery[match[m]])
        limits[start[i] : start[i + 1]].sort()
    return limits


@njit(cache=True, inline="always")
def _slot(limits: Floats, value: float) -> int:
    """How many limits are below the value: a binary search with no branch to mispredict."""
    low, size = 0, len(limits)
    while size > 1:
        half = size // 2
        low += half * (limits[low + half - 1] < value)
        size -= half
    return low + int(limits[low] < value)


@njit(cache=True, parallel=True)
def _count(
    block: Floats,
    row_terms: Floats,
    column_terms: Floats,
    rounding: float,
    queries: Floats,
    gallery: Floats,
    q_person: Ints,
    g_person: Ints,
    start: Ints,
    limits: Floats,
    between: Ints,
) -> None:
    """Add to between[m] the strangers that come just before match m.

    The distance is block + row term + column term, to within rounding × the sum of both terms.
    """
    for i in prange(len(block)):
        own, counts = limits[start[i] : start[i + 1]], between[start[i] : start[i + 1]]
        if len(own) == 0:
            continue
        row, reach = block[i], own[-1] - (1 - rounding) * row_terms[i]
        for j0 in range(0, len(row), 16):
            # Most of a gallery lies beyond the last match; this test of 16 images vectorises.
            chunk, terms = row[j0 : j0 + 16], column_terms[j0 : j0 + 16]
            if len(chunk) == 16:
                hits = 0
                for j in range(16):
                    hits += chunk[j] + (1 - rounding) * terms[j] <= reach
                if hits == 0:
                    continue
            for j in range(len(chunk)):
                both = row_terms[i] + terms[j]
                distance, doubt = chunk[j] + both, rounding * both
                slot = _slot(own, distance - doubt)
                if slot == len(own) or g_person[j0 + j] == q_person[i]:
                    continue
                if own[slot] < distance + doubt:
                    slot = _slot(own, squared_distance(queries[i], gallery[j0 + j]))
                if slot < len(own):
                    counts[slot] += 1


@njit(cache=True)
def _summarise(start: Ints, between: Ints) -> tuple[Ints, Floats, Floats]:
    size = len(start) - 1
    first, ap, inp = np.zeros(size, np.int64), np.zeros(size), np.zeros(size)
    for i in range(size):
        if start[i + 1] > start[i]:
            found = np.arange(1, start[i + 1] - start[i] + 1)
            rank = found + np.cumsum(between[start[i] : start[i + 1]])
            first[i], ap[i], inp[i] = rank[0], np.mean(found / rank), found[-1] / rank[-1]
    return first, ap, inp
