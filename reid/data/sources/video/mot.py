"""MOT files: rows of `frame, id, left, top, width, height, confidence, …`, with frames from 1."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from reid.data.sources.table_files import open_text
from reid.data.sources.video.box_table import BoxTable
from reid.errors import ReidError

BOX = ["x", "y", "width", "height"]
COLUMNS = ["frame", "track", *BOX, "confidence"]
PEDESTRIAN = 1
MAX_BYTES = 2**33
CHARACTERS_AT_ONCE = 2**20


def read_mot(path: Path) -> BoxTable:
    """The COLUMNS of the boxes that show a person, and `visible` where the file says how much."""
    table = BoxTable(_people(path))
    for boxes in table:
        if (twice := boxes[boxes.track >= 0].duplicated(["frame", "track"])).any():
            frame, track = boxes.loc[twice.idxmax(), ["frame", "track"]].astype(int)
            raise ReidError(f"{path} has two boxes of track {track} in frame {frame}. Keep one.")
    return table


def write_mot(path: Path, table: BoxTable) -> None:
    with path.open("w", newline="") as file:
        for boxes in table:
            rows = boxes[COLUMNS].assign(world_x=-1, world_y=-1, world_z=-1)
            rows.to_csv(file, header=False, index=False, float_format="%.2f")


def _people(path: Path) -> Iterator[pd.DataFrame]:
    has_classes = None
    for table in _numbers(path):
        boxes = table.reindex(columns=range(len(COLUMNS)), fill_value=1).set_axis(COLUMNS, axis=1)
        if not np.isfinite(boxes).all(axis=None) or (boxes[["frame", "track"]] % 1).any(axis=None):
            raise ReidError(f"Each row of {path} needs a whole frame and id, and then a box.")
        if (boxes.frame < 1).any():
            raise ReidError(f"{path} has a frame 0, and frames count from 1. Add 1 to each.")
        if has_classes is None:
            has_classes = _is_ground_truth_with_classes(table)
        wanted = boxes.confidence != 0
        if has_classes:
            wanted &= table[7] == PEDESTRIAN
            boxes["visible"] = table[8]
        yield boxes[wanted].astype({"frame": "int64", "track": "int64"})


def _numbers(path: Path) -> Iterator[pd.DataFrame]:
    """A stretch of the file at a time, each with the columns of the first."""
    separator, columns = None, None
    for text in _text_below_heading(path):
        first_row = text.partition("\n")[0]
        separator = separator or next((mark for mark in ";\t," if mark in first_row), r"\s+")
        # Spreadsheets that part cells by anything else have decimal commas.
        cells = io.StringIO(text if separator == "," else text.replace(",", "."))
        try:
            table = pd.read_csv(cells, sep=separator, header=None, dtype="float64")
        except ValueError as error:
            raise ReidError(f"{path} is not a MOT file of numbers: {str(error).strip()}") from error
        if columns is None:
            columns = table.dropna(how="all", axis=1).columns
        if len(columns) < 6:
            raise ReidError(f"{path} needs the columns frame, id, left, top, width and height.")
        yield table.reindex(columns=columns).dropna(how="all")


def _text_below_heading(path: Path) -> Iterator[str]:
    if not path.is_file():
        raise ReidError(f"{path} does not exist. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise ReidError(f"{path} is larger than the limit of {MAX_BYTES // 2**30} GiB.")
    with open_text(path) as file:
        stretches = iter(lambda: file.read(CHARACTERS_AT_ONCE) + file.readline(2**12), "")
        text = next(stretches, "").strip()
        first_number = re.search(r'^[ "]*\d', text, re.MULTILINE)
        start = first_number.start() if first_number else len(text)
        heading, text = text[:start], text[start:]
        if re.search(r"x_?2|xmax|right|cent(re|er)", heading, re.IGNORECASE):
            raise ReidError(f"{path} must give each box as left, top, width and height.")
        if heading and not text and "frame" not in heading.lower():
            raise ReidError(f"{path} is not a MOT file: it has no row of numbers.")
        if text:
            yield text
        yield from filter(str.strip, stretches)


def _is_ground_truth_with_classes(table: pd.DataFrame) -> bool:
    """MOT16's has a flag, a class and a visibility. MOT15's has world coordinates there."""
    if table.shape[1] != 9:
        return False
    return bool(table[6].isin([0, 1]).all() and (table[7] >= 1).all() and table[8].le(1).all())
