"""Cutting people out of whole frames, for a manifest with box columns."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from PIL import Image

from reid.data.images import FORMATS, open_image, read_file
from reid.errors import ReidError
from reid.storage.digests import digest_of
from reid.storage.files import atomic

Box = tuple[int, int, int, int]
FORMS = [("x", "y", "w", "h"), ("x1", "y1", "x2", "y2"), ("x1", "y1", "w", "h")]
FORMS += [("x", "y", "x2", "y2"), ("cx", "cy", "w", "h")]


def box_columns(names: Collection[str | None]) -> tuple[str, ...]:
    """The four columns that make a box, or none."""
    return next((form for form in FORMS if all(name in names for name in form)), ())


def read_box(row: Mapping[str, str], columns: tuple[str, ...]) -> Box:
    """Left, top, right and bottom, in pixels."""
    try:
        left, top, right, bottom = (float(row[name].replace(",", ".")) for name in columns)
        if "cx" in columns:
            left, top = left - right / 2, top - bottom / 2
        if "w" in columns:
            right, bottom = left + right, top + bottom
        box = round(left), round(top), round(right), round(bottom)
    except (ValueError, OverflowError):
        raise ReidError("its box is not four numbers") from None
    if min(box[2] - box[0], box[3] - box[1]) < 2:
        raise ReidError("its box is under two pixels across. Give it in pixels")
    return box


def is_cropped(image: Path, box: Box) -> bool:
    """An image of just the box's size is the crop itself, and the box says where it came from."""
    with (
        suppress(OSError, Image.DecompressionBombError),
        Image.open(image, formats=FORMATS) as opened,
    ):
        return opened.size == (box[2] - box[0], box[3] - box[1])
    return False


def cropped(frame: Path, box: Box, cache: Path) -> Path:
    """The crop's file in `cache`. It is cut again only when the frame or the box has changed."""
    if not frame.is_file():
        raise ReidError("there is no such file")
    stamp = frame.stat().st_size, frame.stat().st_mtime_ns
    path = cache / "crops" / f"{digest_of([str(frame.resolve()), stamp, box])[:24]}.png"
    if not path.exists():
        image = _frame(frame, stamp)
        left, top = max(box[0], 0), max(box[1], 0)
        right, bottom = min(box[2], image.width), min(box[3], image.height)
        if right <= left or bottom <= top:
            raise ReidError("its box lies outside the image")
        with atomic(path) as partial:
            image.crop((left, top, right, bottom)).save(partial, compress_level=1)
    return path


@lru_cache(maxsize=1)
def _frame(path: Path, stamp: tuple[int, int]) -> Image.Image:
    return open_image(read_file(path))
