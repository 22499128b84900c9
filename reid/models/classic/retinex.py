"""Multi-scale Retinex on luminance (Jobson, Rahman and Woodell, 1997).

The Retinex in LOMO's own program is closed. Applied to each channel, the textbook form washes out
the colours that identify people; so only luminance is changed here, and chroma is kept.
"""

from functools import cache

import numpy as np
from numba import njit, prange
from scipy.ndimage import gaussian_filter1d

from reid.arrays import Floats, Pixels

SIGMAS = (5, 20)
SPREAD = 2


def retinex(pixels: Pixels) -> Pixels:
    """Even out the light in images (N, H, W, 3)."""
    _, height, width, _ = pixels.shape
    luminance = _luminance(pixels)
    reflectance = np.log(luminance)
    for sigma in SIGMAS:
        surround = _blur(height, sigma) @ luminance @ _blur(width, sigma).T
        reflectance -= np.log(surround, out=surround) / np.float32(len(SIGMAS))
    return _relight(pixels, luminance, reflectance)


@cache
def _blur(size: int, sigma: float) -> Floats:
    """A Gaussian blur along one axis, as a matrix: at this size a product beats a convolution."""
    return gaussian_filter1d(np.eye(size, dtype=np.float32), sigma, axis=0, mode="reflect")


@njit(cache=True, parallel=True)
def _luminance(pixels: Pixels) -> Floats:
    """The mean of the channels, plus 1 so that black has a logarithm."""
    out = np.empty(pixels.shape[:3], np.float32)
    for n in prange(len(pixels)):
        flat, target = pixels[n].ravel(), out[n].ravel()
        for i in range(len(target)):
            target[i] = 1 + (np.float32(flat[3 * i]) + flat[3 * i + 1] + flat[3 * i + 2]) / 3
    return out


@njit(cache=True, parallel=True, error_model="numpy")
def _relight(pixels: Pixels, luminance: Floats, reflectance: Floats) -> Pixels:
    """Stretch the reflectance's mean ± SPREAD deviations over 0–255, and scale RGB to follow."""
    out = np.empty_like(pixels)
    for n in prange(len(pixels)):
        flat, target = pixels[n].ravel(), out[n].ravel()
        old, new = luminance[n].ravel(), reflectance[n].ravel()
        mean = square = 0.0
        for value in new:
            mean += value / len(new)
            square += np.float64(value) ** 2 / len(new)
        slope = 1 / (2 * SPREAD * np.sqrt(max(square - mean**2, 1e-6)))
        for i in range(len(new)):
            gain = 255 * min(max(0.5 + slope * (new[i] - mean), 0.0), 1.0) / old[i]
            for channel in range(3 * i, 3 * i + 3):
                target[channel] = np.uint8(min(gain * flat[channel] + 0.5, 255.0))
    return out
