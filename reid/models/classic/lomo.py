"""Local maximal occurrence: Liao, Hu, Zhu and Li, CVPR 2015.

Codes are counted in 10×10 windows at a step of 5, and each bin keeps its maximum along a row of
windows, which makes it indifferent to the viewpoint. Three scales give 24 + 11 + 5 = 40 rows. The
blocks are HSV colour (512 codes) and SILTP at radii 3 and 5 (81 each): 26,960 numbers.
"""

from typing import Any

import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

from reid.arrays import Floats, Ints, Pixels
from reid.models.classic.retinex import retinex
from reid.models.classic.siltp import CODES, siltp
from reid.settings.lomo import LomoSettings

SIZE = (128, 48)
WINDOW, STEP, SCALES, ROWS = 10, 5, 3, 40
LEVELS, RADII = 8, (3, 5)
COLOUR, TEXTURE = ROWS * LEVELS**3, ROWS * CODES
LOG_COUNT = np.log1p(np.arange(WINDOW**2 + 1)).astype(np.float32)


def describe(pixels: Pixels, settings: LomoSettings) -> Floats:
    """Descriptors (N, D) of images (N, 128, 48, 3). Each block has unit length."""
    if settings.descriptor == "standard":
        return _lomo(retinex(pixels) if settings.retinex else pixels, pixels)
    views = [_rich(view) for view in (pixels, np.ascontiguousarray(pixels[:, :, ::-1]))]
    return (views[0] + views[1]) / 2


def _rich(pixels: Pixels) -> Floats:
    return np.hstack([_lomo(retinex(pixels), pixels), _lomo(pixels, pixels)[:, :COLOUR]])


@njit(cache=True, parallel=True)
def _lomo(colour: Pixels, original: Pixels) -> Floats:
    out = np.zeros((len(colour), COLOUR + len(RADII) * TEXTURE), np.float32)
    for n in prange(len(colour)):
        _describe_one(colour[n], original[n], out[n])
    return out


@njit(cache=True, fastmath={"reassoc"})
def _describe_one(colour: Pixels, original: Pixels, out: Floats) -> None:
    blocks = (out[:COLOUR], out[COLOUR : COLOUR + TEXTURE], out[COLOUR + TEXTURE :])
    hue, saturation, value = _quantised_hsv(colour)
    grey, row = _grey(original), 0
    for _ in range(SCALES):
        codes = (value * LEVELS + saturation) * LEVELS + hue
        rows = _maximal_occurrence(codes, blocks[0].reshape(ROWS, -1)[row:])
        for block, radius in zip(blocks[1:], RADII):  # noqa: B905 (numba has no strict zip)
            _maximal_occurrence(siltp(grey, radius), block.reshape(ROWS, -1)[row:])
        row += rows
        hue, saturation, value = _sums(hue) // 4, _sums(saturation) // 4, _sums(value) // 4
        grey = _sums(grey) / 4
    for block in blocks:
        square = 0.0
        for number in block:
            square += number * number
        block *= np.float32(1 / np.sqrt(square))


@njit(cache=True)
def _maximal_occurrence(codes: Ints, out: Floats) -> int:
    """Fill a row of `out` with log(1 + greatest count) for each row of windows; say how many."""
    height, width = codes.shape
    counts, rows = np.zeros(out.shape[1], np.uint8), (height - WINDOW) // STEP + 1
    for row in range(rows):
        band, best = codes[row * STEP : row * STEP + WINDOW], out[row]
        for left in range(0, width - WINDOW + 1, STEP):
            for y in range(WINDOW):
                for x in range(left, left + WINDOW):
                    code = np.uint32(band[y, x])
                    counts[code] += 1
                    best[code] = max(best[code], LOG_COUNT[counts[code]])
            counts[:] = 0
    return rows


@njit(cache=True, error_model="numpy")
def _quantised_hsv(image: Pixels) -> tuple[Ints, Ints, Ints]:
    signed = image.astype(np.int64)
    out = np.empty((3, image.shape[0], image.shape[1]), np.int64)
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            r, g, b = signed[y, x, 0], signed[y, x, 1], signed[y, x, 2]
            top = max(r, g, b)
            chroma = top - min(r, g, b)
            turn = g - b if top == r else 2 * chroma + b - r if top == g else 4 * chroma + r - g
            turn += 6 * chroma * (turn < 0)
            out[0, y, x] = LEVELS * turn / max(6 * chroma, 1)
            out[1, y, x] = min(LEVELS * chroma / max(top, 1), LEVELS - 1)
            out[2, y, x] = min(LEVELS * top // 255, LEVELS - 1)
    return out[0], out[1], out[2]


@njit(cache=True)
def _grey(image: Pixels) -> NDArray[np.float64]:
    return np.rint(0.298936 * image[..., 0] + 0.587043 * image[..., 1] + 0.114021 * image[..., 2])


@njit(cache=True)
def _sums(image: NDArray[Any]) -> NDArray[Any]:
    """The sums of 2×2 squares."""
    out = np.empty((image.shape[0] // 2, image.shape[1] // 2), image.dtype)
    for y in range(out.shape[0]):
        upper, lower = image[2 * y], image[2 * y + 1]
        for x in range(out.shape[1]):
            out[y, x] = upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1]
    return out
