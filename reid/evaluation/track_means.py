"""What a verdict is made from: a query's distance from a track, and from everybody.

A track's mean is steadier than any one of its images. And some pictures, such as those of people in
plain dark clothes, are near to everybody. So a track counts as near only by how much nearer it is
than the query's background: the tracks that come soon after its nearest. Speaker verification calls
this score normalisation.
"""

from functools import cached_property

import numpy as np

from reid.arrays import Floats, Ints

# The background is this stretch of a sample of the tracks, nearest first. It was chosen on
# unseen training people of Market-1501, by `python -m benchmarks verdicts`.
SAMPLE, BACKGROUND = 2048, (0.005, 0.02)
# In a small gallery it lies at least so far down, and so past the query's own person.
LEAST_RANKS = (8, 24)


class TrackMeans:
    """`track` gives each vector's track, as a code from 0."""

    def __init__(self, vectors: Floats, track: Ints) -> None:
        self.vectors, self.track = vectors, track
        self.sizes = np.bincount(track)
        self._order = np.argsort(track, kind="stable")
        self._starts = np.cumsum(self.sizes) - self.sizes
        self.first_rows: Ints = self._order[self._starts]
        count = len(self.sizes)
        self.sample: Ints = np.linspace(0, count - 1, min(count, SAMPLE)).astype(np.int64)

    def __len__(self) -> int:
        return len(self.sizes)

    def rows_of(self, track: int) -> Ints:
        return self._order[self._starts[track] :][: self.sizes[track]]

    def of(self, tracks: Ints) -> Floats:
        """Each keeps its vectors' length, so that a long track is no nearer to everybody."""
        means = self.vectors[self.first_rows[tracks]].astype(np.float32)
        for number in np.flatnonzero(self.sizes[tracks] > 1):
            vectors = self.vectors[self.rows_of(tracks[number])]
            total = vectors.sum(0)
            length = np.sqrt(np.vdot(vectors, vectors) / len(vectors))
            means[number] = total * (length / max(np.linalg.norm(total), 1e-12))
        return means

    @cached_property
    def _sample_means(self) -> tuple[Floats, Floats, Floats]:
        """About their own centre, so that a large common offset costs no precision."""
        means = self.of(self.sample)
        centre = means.mean(0)
        means -= centre
        return centre, means, np.einsum("ij,ij->i", means, means)

    def background(self, queries: Floats, own: "np.ndarray | None" = None) -> Floats:
        """Each query's mean squared distance from its background.

        `own` marks, for each query, the tracks of the `sample` that are to play no part.
        """
        centre, means, norms = self._sample_means
        queries = queries - centre
        squares = (queries**2).sum(1, keepdims=True) - 2 * queries @ means.T + norms
        if own is not None:
            squares = np.where(own, squares.max(1, keepdims=True), squares)
        first, last = (
            max(int(share * len(means)), min(rank, len(means) // 2))
            for share, rank in zip(BACKGROUND, LEAST_RANKS, strict=True)
        )
        background: Floats = np.sort(squares, axis=1)[:, first : last + 1].mean(1)
        return background.clip(1e-12)
