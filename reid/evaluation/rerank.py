"""k-reciprocal re-ranking: Zhong, Zheng, Cao and Li, CVPR 2017.

Each image is encoded by its expanded k-reciprocal neighbours, and the Jaccard distance between
encodings is mixed with the original one. An encoding has about a hundred entries, so all of them
form a sparse matrix, and distances leave a block of queries at a time.
"""

import hashlib
from collections.abc import Iterator

import numpy as np
from numba import njit, prange
from scipy.sparse import csr_array

from reid.arrays import Floats, Ints
from reid.evaluation.neighbours import nearest, squared_distances
from reid.evaluation.ranking import squared_distance


def reranked_distances(
    queries: Floats, gallery: Floats | None, k1: int = 20, k2: int = 6, mix: float = 0.3
) -> Iterator[Floats]:
    """Blocks of queries against the gallery, or against each other if there is none."""
    points = queries if gallery is None else np.concatenate([queries, gallery])
    # Equal vectors are one point, in an order set by their values, so that row order cannot
    # decide a tie.
    keys = [hashlib.blake2b(point.tobytes(), digest_size=16).digest() for point in points]
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    points, asking = points[first], place[: len(queries)]
    answering = asking if gallery is None else place[len(queries) :]

    neighbours, _, farthest = nearest(points, points, max(k1 + 1, k2))
    farthest = farthest.clip(1e-30)
    encoding = _encode(points, neighbours, farthest, k1)
    encoding = _nearest_matrix(neighbours, k2) @ encoding / min(k2, len(points))
    by_entry = encoding.tocsc()
    for rows, block in squared_distances(points[asking], points):
        own = encoding[asking[rows]]
        block *= mix / farthest[asking[rows], None]
        _add_jaccard(
            block,
            1 - mix,
            own.indptr,
            own.indices,
            own.data,
            by_entry.indptr,
            by_entry.indices,
            by_entry.data,
        )
        yield block.take(answering, axis=1)


def _nearest_matrix(neighbours: Ints, k: int) -> csr_array:
    """Row i has a 1 for each of i's k nearest images, itself included."""
    size, k = len(neighbours), min(k, neighbours.shape[1])
    ones = np.ones(size * k, np.float32)
    return csr_array((ones, neighbours[:, :k].flatten(), k * np.arange(size + 1)), (size, size))


def _reciprocal(neighbours: Ints, k: int) -> csr_array:
    near = _nearest_matrix(neighbours, k + 1)
    return near.multiply(near.T).tocsr()


def _encode(points: Floats, neighbours: Ints, farthest: Floats, k1: int) -> csr_array:
    """A neighbour's own half-size set joins i's if more than two thirds of it is there already."""
    core, half = _reciprocal(neighbours, k1), _reciprocal(neighbours, round(k1 / 2))
    shared = core.multiply(core @ half.T).tocsr()
    shared.data = (3 * shared.data > 2 * half.sum(1)[shared.indices]).astype(np.float32)
    expanded = core + shared @ half
    expanded.eliminate_zeros()
    _weigh(points, farthest, expanded.indptr, expanded.indices, expanded.data)
    return expanded


@njit(cache=True, parallel=True)
def _weigh(points: Floats, farthest: Floats, start: Ints, member: Ints, weight: Floats) -> None:
    for i in prange(len(points)):
        total = 0.0
        for m in range(start[i], start[i + 1]):
            weight[m] = np.exp(-squared_distance(points[i], points[member[m]]) / farthest[i])
            total += weight[m]
        for m in range(start[i], start[i + 1]):
            weight[m] /= total


@njit(cache=True, parallel=True)
def _add_jaccard(
    block: Floats,
    share: float,
    start: Ints,
    entry: Ints,
    value: Floats,
    holders_start: Ints,
    holder: Ints,
    held: Floats,
) -> None:
    """Encodings sum to 1, so with m = Σ min(u, v) the Jaccard distance is 1 − m / (2 − m)."""
    for i in prange(len(block)):
        overlap = np.zeros(block.shape[1], np.float32)
        for e in range(start[i], start[i + 1]):
            for h in range(holders_start[entry[e]], holders_start[entry[e] + 1]):
                overlap[holder[h]] += min(value[e], held[h])
        for j in range(len(overlap)):
            block[i, j] += share * (1 - overlap[j] / (2 - overlap[j]))
