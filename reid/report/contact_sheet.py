"""A picture of a search: each query, then what it found."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from matplotlib.font_manager import findfont
from PIL import Image, ImageDraw, ImageFont

from reid.data.images import open_image, read_file
from reid.errors import ReidError
from reid.retrieval.search import Answer

CROP, CELL, MOST_HITS = (80, 160), (96, 212), 50
COLOURS = {True: "#12924f", False: "#b8bec7", None: "#b8bec7"}


def contact_sheet(answers: Sequence[Answer]) -> Image.Image:
    """Matches are framed in green. A file that is gone leaves its frame empty."""
    columns = 1 + min(max(len(answer.hits) for answer in answers), MOST_HITS)
    sheet = Image.new("RGB", (CELL[0] * columns + 8, CELL[1] * len(answers) + 8), "white")
    canvas, font = ImageDraw.Draw(sheet), ImageFont.truetype(findfont("DejaVu Sans"), 12)
    for row, answer in enumerate(answers):
        verdict = {True: "match", False: "no match", None: ""}[answer.match]
        cells = [(answer.query, "black", f"query\n{verdict}")] + [
            (h.path, COLOURS[h.match], f"{(h.person_id or h.image_id)[-12:]}\n{h.distance:.3g}")
            for h in answer.hits[:MOST_HITS]
        ]
        for column, (path, colour, caption) in enumerate(cells):
            x, y = 12 + CELL[0] * column, 12 + CELL[1] * row
            canvas.rectangle((x - 4, y - 4, x + CROP[0] + 3, y + CROP[1] + 3), colour)
            with suppress(ReidError):
                sheet.paste(open_image(read_file(Path(path))).resize(CROP), (x, y))
            canvas.text((x, y + CROP[1] + 7), caption, "black", font)
    return sheet
