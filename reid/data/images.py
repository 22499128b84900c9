"""Decoding images as a viewer shows them."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageOps

from reid.arrays import Floats, Pixels
from reid.errors import ReidError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".avif"}
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "AVIF")
MAX_PIXELS = 50_000_000
MAX_FILE_BYTES = 256 * 2**20
Size = tuple[int, int]
T = TypeVar("T")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is lower.


def read_file(path: Path) -> bytes:
    if not path.is_file():
        raise ReidError("there is no such file")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ReidError(f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return path.read_bytes()


def open_image(data: bytes) -> Image.Image:
    """The upright image in RGB, with transparent parts on white."""
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        ImageOps.exif_transpose(image, in_place=True)
    except Image.DecompressionBombError as error:
        raise ReidError(f"it has more than the limit of {MAX_PIXELS:,} pixels") from error
    except Image.UnidentifiedImageError as error:
        raise ReidError("it is not an image" if data else "it is empty") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise ReidError(f"it is damaged: {error}") from error
    if image.mode.startswith("I"):  # Pillow would clip 16-bit greys instead of scaling them.
        image = Image.fromarray(_eight_bits(np.asarray(image, np.float32)))
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bits(greys: Floats) -> Pixels:
    """Thermal and 12-bit cameras use a sliver of the 16 bits, which is then stretched."""
    low, span = greys.min(), np.ptp(greys)
    scaled = 255 * (greys - low) / span if 0 < span < 2**13 else greys // 257
    return scaled.clip(0, 255).astype(np.uint8)


def decode(data: bytes, size: Size) -> Pixels:
    """Pixels (height, width, 3) at the given (height, width)."""
    return np.asarray(open_image(data).resize(size[::-1], Image.Resampling.BILINEAR))


def decode_all(files: Iterable[bytes], size: Size) -> Pixels:
    """Pixels (N, height, width, 3). Pillow releases the interpreter's lock, so threads help."""
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        parts = pool.map(lambda part: [decode(file, size) for file in part], batched(files, 64))
        return np.stack([image for part in parts for image in part])


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk
