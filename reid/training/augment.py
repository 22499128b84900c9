"""Augmentation of a whole batch at once, on the device that holds it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from reid.settings.training import AugmentSettings

DRAWS = 10


def augment(pixels: Tensor, draws: Tensor, settings: AugmentSettings, fill: Tensor) -> Tensor:
    """Flip, pad and crop, jitter and erase.

    pixels: (N, H, W, 3) bytes. draws: (N, DRAWS) uniform numbers, the only source of chance.
    fill: (3,) the colour of padding and of erased rectangles. Returns floats, shaped like pixels.
    """
    n, height, width, _ = pixels.shape
    flip, dy, dx, bright, contrast, erase, area, aspect, top, left = draws.T[:, :, None]
    y = torch.arange(height, device=pixels.device)
    x = torch.arange(width, device=pixels.device)

    pad = round(settings.shift * width)
    rows = y + (dy * (2 * pad + 1)).long() - pad
    columns = torch.where(flip < settings.flip, x.flip(0), x) + (dx * (2 * pad + 1)).long() - pad
    image = torch.arange(n, device=pixels.device)[:, None, None]
    source = (image * height + (rows % height)[:, :, None]) * width + (columns % width)[:, None]
    moved = pixels.reshape(-1, 3)[source].float()
    padding = (rows != rows % height)[:, :, None] | (columns != columns % width)[:, None]

    if settings.jitter:
        gain, slope = (
            1 + settings.jitter * (2 * u[..., None, None] - 1) for u in (bright, contrast)
        )
        grey = moved.mean((1, 2, 3), keepdim=True)
        moved = (gain * (grey + slope * (moved - grey))).clamp(0, 255)

    # Zhong et al.'s random erasing: 2% to 40% of the image, at an aspect of 0.3 to 3.3.
    size, ratio = (0.02 + 0.38 * area) * height * width, 0.3 ** (1 - 2 * aspect)
    h, w = (size * ratio).sqrt().clamp(max=height), (size / ratio).sqrt().clamp(max=width)
    y0, x0 = top * (height - h), left * (width - w)
    in_rows = (y >= y0) & (y < y0 + h) & (erase < settings.erase)
    erased = in_rows[:, :, None] & ((x >= x0) & (x < x0 + w))[:, None]
    return torch.where((padding | erased)[..., None], fill, moved)


def resized(pixels: Tensor, size: tuple[int, int]) -> Tensor:
    """Pixels (N, H, W, 3) at another (height, width)."""
    if pixels.shape[1:3] == size:
        return pixels
    images = pixels.permute(0, 3, 1, 2)
    images = images if pixels.is_cpu else images.float()  # Only the CPU's kernel takes bytes.
    return F.interpolate(images, size, mode="bilinear").permute(0, 2, 3, 1).contiguous()
