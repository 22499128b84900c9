"""Exact nearest neighbours, in blocks."""

from collections.abc import Iterator

import numpy as np
from numba import njit, prange

from reid.arrays import Floats, Ints

BLOCK_CELLS = 2**23
GALLERY_BLOCK = 8192


def squared_distances(queries: Floats, gallery: Floats) -> Iterator[tuple[slice, Floats]]:
    """Consecutive blocks of queries, each with its squared distances to the whole gallery."""
    centre = queries.mean(0, dtype=np.float64).astype(gallery.dtype)
    far = (gallery - centre).astype(np.float32, copy=False)
    far_norms = np.einsum("ij,ij->i", far, far)
    step = max(BLOCK_CELLS // len(gallery), 16)
    for start in range(0, len(queries), step):
        near = (queries[start : start + step] - centre).astype(np.float32, copy=False)
        block = (-2 * near) @ far.T
        _add_norms(block, np.einsum("ij,ij->i", near, near), far_norms)
        yield slice(start, start + len(near)), block


def nearest(queries: Floats, gallery: Floats, k: int) -> tuple[Ints, Floats, Floats]:
    """Each query's k nearest images with their squared distances, and its greatest one.

    Of images at the same distance, the earlier row comes first.
    """
    shape = (len(queries), min(k, len(gallery)))
    index, distance = np.zeros(shape, np.int64), np.full(shape, np.inf, np.float32)
    farthest = np.zeros(len(queries), np.float32)
    for offset in range(0, len(gallery), GALLERY_BLOCK):
        for rows, block in squared_distances(queries, gallery[offset : offset + GALLERY_BLOCK]):
            _keep_nearest(block, offset, index[rows], distance[rows])
            farthest[rows] = np.maximum(farthest[rows], block.max(1))
    return index, distance, farthest


@njit(cache=True, parallel=True)
def _add_norms(block: Floats, row_norms: Floats, column_norms: Floats) -> None:
    for i in prange(len(block)):
        for j in range(block.shape[1]):
            block[i, j] = max(block[i, j] + row_norms[i] + column_norms[j], np.float32(0))


@njit(cache=True, parallel=True)
def _keep_nearest(block: Floats, offset: int, index: Ints, distance: Floats) -> None:
    for i in prange(len(block)):
        best, names, worst = distance[i], index[i], distance[i, -1]
        for j, value in enumerate(block[i]):
            if value < worst:
                at = len(best) - 1
                while at > 0 and best[at - 1] > value:
                    best[at], names[at] = best[at - 1], names[at - 1]
                    at -= 1
                best[at], names[at] = value, offset + j
                worst = best[-1]
