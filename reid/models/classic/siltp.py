"""The scale-invariant local ternary pattern (Liao et al., CVPR 2010), with four neighbours."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from reid.arrays import Ints

TOLERANCE = 0.3
CODES = 81


@njit(cache=True)
def siltp(grey: NDArray[np.float64], radius: int) -> Ints:
    """A code for each pixel of (H, W). Edges are replicated.

    The neighbours right, up, left and down weigh 1, 3, 9 and 27. Each gives 1 if it is darker than
    the centre by more than the tolerance, 2 if it is that much brighter, and else 0.
    """
    height, width = grey.shape
    codes = np.empty((height, width), np.int64)
    for y in range(height):
        row, up, down = grey[y], grey[max(y - radius, 0)], grey[min(y + radius, height - 1)]
        for x in range(width):
            low, high = (1 - TOLERANCE) * row[x], (1 + TOLERANCE) * row[x]
            code = 0
            for value in (down[x], row[max(x - radius, 0)], up[x], row[min(x + radius, width - 1)]):
                code = 3 * code + (value < low) + 2 * (value > high)
            codes[y, x] = code
    return codes
