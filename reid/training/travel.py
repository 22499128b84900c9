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
    delays = _delays(tracks, first, second)
    strangers = np.random.default_rng(0).permutation(second[sure].repeat(SHUFFLES))
    by_chance = _delays(tracks, first[sure].repeat(SHUFFLES), strangers)
    seen = _count_near(delays[sure], delays) - sure  # A pair is no witness for itself.
    ratios = np.log((seen + PRIOR) / (_count_near(by_chance, delays) / SHUFFLES + PRIOR))
    evidence[timed] = ratios * ratios[sure].mean().clip(0, 1)
    return evidence


def _delays(tracks: Tracks, first: Ints, second: Ints) -> NDArray[np.complex128]:
    """The two clocks are the real part and the delay is the imaginary, to sort in that order."""
    clocks = tracks.clock[first] * len(tracks) + tracks.clock[second]
    return np.asarray(clocks + 1j * (tracks.time[second] - tracks.time[first]))


def _count_near(among: NDArray[np.complex128], delays: NDArray[np.complex128]) -> Ints:
    ordered, reach = np.sort(among), 1j * TOLERANCE
    return ordered.searchsorted(delays + reach) - ordered.searchsorted(delays - reach)
