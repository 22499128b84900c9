"""A picture of a search: each query, then what it found."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from reid.data.images import open_image, read_file
from reid.data.times import time_text
from reid.errors import ReidError
from reid.report.search_text import verdict, verdict_note
from reid.search.answers import Answer, Hit
from reid.storage.files import atomic
from reid.storage.permissions import closed_bits, restrict

CROP, CELL, MOST_HITS = (96, 192), (112, 306), 50
LINE_LENGTH, FOOT, NARROWEST = 16, 60, 720
COLOURS = {True: "#12924f", False: "#b8bec7", None: "#b8bec7"}


def save_contact_sheet(answers: Sequence[Answer], path: Path) -> None:
    """No more readable than the images that it shows."""
    shown = [a.query for a in answers] + [hit.path for answer in answers for hit in answer.hits]
    with atomic(path) as partial:
        contact_sheet(answers).save(partial, compress_level=1)
        restrict([partial], closed_bits(map(Path, shown)))


def contact_sheet(answers: Sequence[Answer]) -> Image.Image:
    """Matches are framed in green. A file that is gone leaves its frame empty."""
    columns = 1 + min(max(len(answer.hits) for answer in answers), MOST_HITS)
    size = max(CELL[0] * columns + 8, NARROWEST), CELL[1] * len(answers) + 8 + FOOT
    sheet = Image.new("RGB", size, "white")
    canvas = ImageDraw.Draw(sheet)
    for row, answer in enumerate(answers):
        said = "\n".join(["query", *textwrap.wrap(verdict(answer), LINE_LENGTH)])
        cells = [(answer.query, "black", said)] + [
            (hit.path, COLOURS[hit.match], caption(hit, answer.timezone))
            for hit in answer.hits[:MOST_HITS]
        ]
        for column, (path, colour, text) in enumerate(cells):
            x, y = 12 + CELL[0] * column, 12 + CELL[1] * row
            canvas.rectangle((x - 4, y - 4, x + CROP[0] + 3, y + CROP[1] + 3), colour)
            with suppress(ReidError):
                sheet.paste(open_image(read_file(Path(path))).resize(CROP), (x, y))
            _write(canvas, (x, y + CROP[1] + 7), text)
    _write(canvas, (8, size[1] - FOOT + 4), verdict_note(answers[0]).replace(". ", ".\n"))
    return sheet


def caption(hit: Hit, zone: str) -> str:
    """What does not fit is cut in the middle and marked, so that it passes for no other name."""
    day, _, clock = time_text(hit.time, zone).partition(" ")
    when = [f"{day} {clock}"] if clock == "s" else [day, clock]
    camera = hit.camera_id and f"camera {hit.camera_id}"
    lines = [hit.person_id or Path(hit.image_id).name, camera, *when, f"{hit.distance:.3f}"]
    half = (LINE_LENGTH - 3) // 2
    return "\n".join(
        line if len(line) <= LINE_LENGTH else f"{line[: half + 1]}...{line[-half:]}"
        for line in lines
        if line
    )


def _write(canvas: ImageDraw.ImageDraw, place: tuple[int, int], text: str) -> None:
    """In the first font that has every character. With none, escapes still tell names apart."""
    if text.isascii():  # Pillow's own font will do, and finding the system's takes a while.
        canvas.text(place, text, "black", ImageFont.load_default(12))
        return
    characters = set(text) - {"\n"}
    font = next((f for f in _fonts() if characters <= _characters(f)), None)
    text = text if font else text.encode("ascii", "backslashreplace").decode()
    canvas.text(place, text, "black", ImageFont.truetype(font or _fonts()[0], 12))


@cache
def _fonts() -> list[str]:
    from matplotlib.font_manager import findfont, findSystemFonts

    return [str(findfont("DejaVu Sans")), *sorted(findSystemFonts())]


@cache
def _characters(font: str) -> set[str]:
    from matplotlib.font_manager import get_font

    with suppress(RuntimeError, OSError):  # Some of a system's fonts are not scalable.
        return set(map(chr, get_font(font).get_charmap()))
    return set()
