"""The rows of a gallery that are nearest to one vector, by one scan or through FAISS."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from reid.arrays import Floats, Ints
from reid.search.gallery_rows import Mask

# So many more than are asked for are measured exactly, in case rounding has swapped a few.
SPARE = 8
# FAISS measures many vectors for each that it returns, so it is asked for no more than this.
FROM_AN_INDEX = 32


@dataclass(frozen=True)
class Near:
    """`rows` come nearest first. `more` gives such a list of any length."""

    rows: Ints
    more: Callable[[int], Ints]

    def best(self, top: int, groups: Ints | None) -> Ints:
        """A few more than `top` rows. With `groups`, each is the nearest of its own."""
        rows = self.rows
        while True:
            best = rows
            if groups is not None:
                best = rows[np.sort(np.unique(groups[rows], return_index=True)[1])]
            if len(best) >= top or len(longer := self.more(8 * len(rows))) == len(rows):
                return best[: top + SPARE]
            rows = longer


class NearestRows:
    def __init__(self, vectors: Floats, index: Any) -> None:
        self._vectors, self._index = vectors, index

    @cached_property
    def _norms(self) -> Floats:
        norms: Floats = np.einsum("ij,ij->i", self._vectors, self._vectors)
        return norms

    def __call__(self, vector: Floats, allowed: Mask, count: int) -> Near:
        """The index knows no filters, so a search that has any scans."""
        if self._index is not None and len(allowed) and allowed.all():
            more = partial(self._from_index, vector)
            return Near(more(FROM_AN_INDEX), more)
        scores = self._vectors @ (-2 * vector)
        scores += self._norms
        scores[~allowed] = np.inf
        return Near(_least(scores, count + SPARE), partial(_least, scores))

    def _from_index(self, vector: Floats, count: int) -> Ints:
        found = self._index.search(vector[None], min(count, len(self._vectors)))[1][0]
        return np.asarray(found[found >= 0])


def _least(scores: Floats, count: int) -> Ints:
    rows = np.argpartition(scores, count)[:count] if count < len(scores) else np.arange(len(scores))
    rows = rows[np.argsort(scores[rows], kind="stable")]
    return rows[np.isfinite(scores[rows])]
