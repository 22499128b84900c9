"""MOT files: rows of `frame, id, left, top, width, height, confidence, …`, with frames from 1."""

import io
import re
from pathlib import Path

import numpy as np
import pandas as pd

from reid.data.sources.table_files import MAX_BYTES, decoded
from reid.errors import ReidError

BOX = ["x", "y", "width", "height"]
COLUMNS = ["frame", "track", *BOX, "confidence"]
PEDESTRIAN = 1


def read_mot(path: Path) -> pd.DataFrame:
    """The COLUMNS of the boxes that show a person, and `visible` where the file says how much."""
    table = _numbers(path)
    boxes = table.reindex(columns=range(len(COLUMNS)), fill_value=1).set_axis(COLUMNS, axis=1)
    if not np.isfinite(boxes).all(axis=None) or (boxes[["frame", "track"]] % 1).any(axis=None):
        raise ReidError(f"Each row of {path} needs a whole frame and id, and then a box.")
    if (boxes.frame < 1).any():
        raise ReidError(f"{path} has a frame 0, and frames count from 1. Add 1 to each.")
    wanted = boxes.confidence != 0
    if _is_ground_truth_with_classes(table):
        wanted &= table[7] == PEDESTRIAN
        boxes["visible"] = table[8]
    boxes = boxes[wanted].astype({"frame": "int64", "track": "int64"})
    if (twice := boxes[boxes.track >= 0].duplicated(["frame", "track"])).any():
        frame, track = boxes.loc[twice.idxmax(), ["frame", "track"]].astype(int)
        raise ReidError(f"{path} has two boxes of track {track} in frame {frame}. Keep one.")
    return boxes.sort_values("frame", kind="stable").reset_index(drop=True)


def write_mot(path: Path, boxes: pd.DataFrame) -> None:
    rows = boxes[COLUMNS].assign(world_x=-1, world_y=-1, world_z=-1)
    rows.to_csv(path, header=False, index=False, float_format="%.2f")


def _numbers(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise ReidError(f"{path} does not exist. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise ReidError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    text = decoded(path.read_bytes()).strip()
    first_number = re.search(r'^[ "]*\d', text, re.MULTILINE)
    start = first_number.start() if first_number else len(text)
    heading, text = text[:start], text[start:]
    if re.search(r"x_?2|xmax|right|cent(re|er)", heading, re.IGNORECASE):
        raise ReidError(f"{path} must give each box as left, top, width and height.")
    if heading and not text and "frame" not in heading.lower():
        raise ReidError(f"{path} is not a MOT file: it has no row of numbers.")
    if not text:
        return pd.DataFrame(columns=range(len(COLUMNS)), dtype="float64")
    first_row = text.partition("\n")[0]
    separator = next((mark for mark in ";\t," if mark in first_row), r"\s+")
    if separator != ",":
        text = text.replace(",", ".")  # Spreadsheets that part cells otherwise have decimal commas.
    try:
        table = pd.read_csv(io.StringIO(text), sep=separator, header=None, dtype="float64")
    except ValueError as error:
        raise ReidError(f"{path} is not a MOT file of numbers: {str(error).strip()}") from error
    table = table.dropna(how="all").dropna(how="all", axis=1)
    if table.shape[1] < 6:
        raise ReidError(f"{path} needs the columns frame, id, left, top, width and height.")
    return table


def _is_ground_truth_with_classes(table: pd.DataFrame) -> bool:
    """MOT16's has a flag, a class and a visibility. MOT15's has world coordinates there."""
    if table.shape[1] != 9:
        return False
    return bool(table[6].isin([0, 1]).all() and (table[7] >= 1).all() and table[8].le(1).all())
