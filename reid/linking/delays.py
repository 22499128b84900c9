"""What the times of two tracks say about whether they show one person.

People take about the same time from one camera to the next. Those delays are learned from the pairs
that look most alike, as in TFusion (Lv et al., CVPR 2018). They are learned for each two clocks, so
cameras and videos need not be synchronised.
"""

import numpy as np
from numpy.typing import NDArray

from reid.arrays import Floats, Ints
from reid.data.tracks import Tracks

# Two delays count as the same if they differ by less than this many seconds.
TOLERANCE = 60
# Added to every count, so that a delay that is rare by chance too says little.
PRIOR = 1.0
SHUFFLES = 20
Seconds = NDArray[np.float64]


def delay_evidence(tracks: Tracks, first: Ints, second: Ints, sure: NDArray[np.bool_]) -> Floats:
    """For each pair, the log of how much more often than by chance `sure` pairs have its delay.

    It fades to zero where the delays of sure pairs do not predict each other, and is zero for a
    track with no time.
    """
    evidence = np.zeros(len(first), np.float32)
    timed = np.isfinite(tracks.time[first] + tracks.time[second]) & (first != second)
    first, second, sure = first[timed], second[timed], sure[timed]
    if not sure.any():
        return evidence
    strangers = np.random.default_rng(0).permutation(second[sure].repeat(SHUFFLES))
    pairs = _Pairs(tracks, first, second)
    sure_pairs = _Pairs(tracks, first[sure], second[sure])
    chance_pairs = _Pairs(tracks, first[sure].repeat(SHUFFLES), strangers)
    seen = sure_pairs.count_near(pairs) - sure  # A pair is no witness for itself.
    by_chance = chance_pairs.count_near(pairs) / SHUFFLES
    ratios = np.log((seen + PRIOR) / (by_chance + PRIOR))
    evidence[timed] = ratios * ratios[sure].mean().clip(0, 1)
    return evidence


class _Pairs:
    """Pairs of tracks. A route is the clock of the first track together with that of the second."""

    def __init__(self, tracks: Tracks, first: Ints, second: Ints) -> None:
        self.delays: Seconds = tracks.time[second] - tracks.time[first]
        routes = tracks.clock[first] * len(tracks) + tracks.clock[second]
        order = np.argsort(routes, kind="stable")
        names, starts = np.unique(routes[order], return_index=True)
        self.on_route = dict(zip(names.tolist(), np.split(order, starts[1:]), strict=True))

    def count_near(self, others: "_Pairs") -> Ints:
        """For each of `others`, how many of these pairs have its route and about its delay."""
        counts = np.zeros(len(others.delays), np.int64)
        for route in self.on_route.keys() & others.on_route.keys():
            known, asked = np.sort(self.delays[self.on_route[route]]), others.on_route[route]
            last = known.searchsorted(others.delays[asked] + TOLERANCE)
            first = known.searchsorted(others.delays[asked] - TOLERANCE)
            counts[asked] = last - first
        return counts
