"""Decoding images as a viewer shows them."""

import io
import warnings
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from reid.arrays import Floats, Pixels
from reid.cores import usable_cores
from reid.errors import ReidError

SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".avif"}
FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "AVIF")
MAX_PIXELS = 50_000_000
MAX_FILE_BYTES = 256 * 2**20
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
Size = tuple[int, int]
Picture = bytes | str | Path | Image.Image | Pixels
FILES_A_THREAD = 64
LARGEST_SHOWN = (384, 768)
# Batches of encoded images, each with its images' positions among those that were asked for.
Files = Iterable[tuple[list[int], list[bytes]]]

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
    return _in_rgb(image)


def _in_rgb(image: Image.Image) -> Image.Image:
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


def as_image(item: Picture) -> Image.Image:
    if isinstance(item, bytes | bytearray | memoryview):
        return open_image(bytes(item))
    if isinstance(item, str | Path):
        try:
            return open_image(read_file(Path(item)))
        except ReidError as error:
            raise ReidError(f"{item} cannot be read: {error}.") from error
    if isinstance(item, Image.Image) and item.width and item.height:
        return _in_rgb(ImageOps.exif_transpose(item))
    if (
        isinstance(item, np.ndarray)
        and item.dtype == np.uint8
        and item.shape[2:] == (3,)
        and item.size
    ):
        return Image.fromarray(item)
    given = f"{item.dtype} {item.shape}" if isinstance(item, np.ndarray) else type(item).__name__
    raise ReidError(
        "An image is encoded bytes, a path, a Pillow image or an RGB array of uint8 shaped "
        f"(height, width, 3), and is not empty. This is {given}."
    )


def as_jpeg(image: Image.Image, largest: Size = LARGEST_SHOWN) -> bytes:
    """Whatever its format was, every browser shows this, and none takes it for a page."""
    small, buffer = image.copy(), io.BytesIO()
    small.thumbnail(largest)
    small.save(buffer, "JPEG", quality=92)
    return buffer.getvalue()


def decode(item: Picture, size: Size) -> Pixels:
    """Pixels (height, width, 3) at the given (height, width)."""
    return np.asarray(as_image(item).resize(size[::-1], Image.Resampling.BILINEAR))


def decode_all(items: Iterable[Picture], size: Size) -> Pixels:
    """Pixels (N, height, width, 3). Pillow releases the interpreter's lock, so threads help."""
    if is_one_picture(items):
        raise ReidError("This takes a list of images. Put a single one in brackets.")
    listed = list(items)
    pixels = np.empty((len(listed), *size, 3), np.uint8)

    def fill(positions: Iterable[int]) -> None:
        for position in positions:
            pixels[position] = decode(listed[position], size)

    if len(listed) <= FILES_A_THREAD:
        fill(range(len(listed)))
    else:
        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(fill, batched(range(len(listed)), FILES_A_THREAD)))
    return pixels


def is_one_picture(value: object) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim != 4
    return isinstance(value, bytes | str | Path | Image.Image)
