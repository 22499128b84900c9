"""The rows of a tracker's or a detector's output, under the names of their columns.

A header or `video.columns` names them. Without either, a file is in MOT's order, and a folder has
a file for each frame, as Ultralytics writes it. What the numbers mean is settled in `box_reading`.
"""

import csv
import io
import re
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import numpy as np
import pandas as pd

from reid.data.sources.boxes import box_columns
from reid.data.sources.table_files import decoded, open_text
from reid.data.vocabulary import BOX_FILE_NAMES, column_names
from reid.errors import ReidError

MAX_BYTES = 2**33
CHARACTERS_AT_ONCE, FILES_AT_ONCE = 2**20, 4096
# What MOT's four numbers and its last columns hold differs between programs.
IN_MOT_ORDER = ["frame", "track_id", "first", "second", "third", "fourth", "confidence"]
IN_MOT_ORDER += ["eighth", "ninth", "tenth"]
TEXT_COLUMNS = ("class_name", "camera_id")
PERSON_NAMES = ("person", "pedestrian", "people", "human")
Names = list[str | None]


class BadBoxesError(ReidError):
    """Boxes that cannot be read, can be read in several ways, or do not fit their video."""


def named_rows(path: Path, declared: str | None, video: str = "") -> Iterator[pd.DataFrame]:
    """A stretch at a time. `video` picks that video's files in a folder that has several's."""
    if not path.exists():
        raise BadBoxesError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return _rows_of_folder(path, declared, video)
    if path.stat().st_size > MAX_BYTES:
        raise BadBoxesError(f"{path} is larger than the limit of {MAX_BYTES // 2**30} GiB.")
    return _rows_of_file(path, declared)


def declared_names(columns: str) -> Names:
    """Those of `video.columns`. A column that is not needed may have any other name, or none."""
    names = column_names(columns.split(","), BOX_FILE_NAMES)
    if not box_columns(names):
        raise BadBoxesError(
            f"The columns {columns} name no box. Name it as x,y,w,h or x1,y1,x2,y2 or cx,cy,w,h."
        )
    return names


def frame_files(folder: Path, video: str) -> dict[int, Path]:
    """By their frame's number: `VIDEO_17.txt`, or any name that ends in it if no name is so."""
    numbered = {file: re.fullmatch(r"(.*?)(\d+)", file.stem) for file in folder.glob("*.txt")}
    found = {file: match for file, match in numbered.items() if match}
    own = {file: match for file, match in found.items() if match[1] == f"{video}_"}
    if not own and len({match[1] for match in found.values()}) > 1:
        return {}
    return {int(match[2]): file for file, match in (own or found).items()}


def _rows_of_file(path: Path, declared: str | None) -> Iterator[pd.DataFrame]:
    with open_text(path) as file:
        stretches = iter(lambda: file.read(CHARACTERS_AT_ONCE) + file.readline(2**12), "")
        header, first = _split_off_header(path, next(stretches, "").strip())
        names = _names(path, header, declared)
        separator = _separator(first.partition("\n")[0])
        for text in filter(str.strip, _chained(first, stretches)):
            yield _parsed(path, text, separator, names)


def _chained(first: str, rest: Iterator[str]) -> Iterator[str]:
    yield first
    yield from rest


def _split_off_header(path: Path, text: str) -> tuple[list[str], str]:
    """The cells of the line that names columns, if any; and the text from the first row on."""
    lines = text.split("\n")
    start = next((number for number, line in enumerate(lines) if _is_row(line)), len(lines))
    for line in reversed(lines[:start]):
        line = line.lstrip("#% ").strip()
        separator = _separator(line)
        cells = line.split() if separator == " " else next(csv.reader([line], delimiter=separator))
        if sum(map(bool, column_names(cells, BOX_FILE_NAMES))) >= 3:
            return cells, "\n".join(lines[start:])
    if text and start == len(lines):
        raise BadBoxesError(f"{path} is not a file of boxes: it has no row of numbers.")
    return [], "\n".join(lines[start:])


def _is_row(line: str) -> bool:
    """Unlike a title or a comment, it has at least a box's four numbers."""
    cells = (cell.strip('" \r') for cell in line.split(_separator(line)))
    numbers = [cell for cell in cells if re.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?", cell)]
    return len(numbers) >= 4 and not line.startswith("#")


def _names(path: Path, header: list[str], declared: str | None) -> Names:
    names = column_names(header, BOX_FILE_NAMES)
    if not (box_columns(names) and {"frame", "frame_index"} & set(names)):
        if declared:
            names = declared_names(declared)
        elif not header:
            return list(IN_MOT_ORDER)
    if not box_columns(names) or not {"frame", "frame_index"} & set(names):
        raise BadBoxesError(
            f"{path} needs a column frame, and a box as x,y,w,h or x1,y1,x2,y2 or cx,cy,w,h. It "
            f"has {declared or ','.join(header)}. Rename them, or give all in order as --columns."
        )
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise BadBoxesError(f"{path} has two columns for {twice}. Rename or remove one.")
    return names


def _separator(line: str) -> str:
    return next((mark for mark in ";\t," if mark in line), " ")


def _parsed(path: Path, text: str, separator: str, names: Names) -> pd.DataFrame:
    # Spreadsheets that part cells by anything else have decimal commas.
    cells = io.StringIO(text if separator == "," else text.replace(",", "."))
    try:
        table = pd.read_csv(
            cells,
            sep=r"\s+" if separator == " " else separator,
            header=None,
            skipinitialspace=True,
            low_memory=False,
        )
    except ValueError as error:
        raise BadBoxesError(f"{path} is not a table of boxes: {str(error).strip()}") from error
    table = table.dropna(how="all")
    if table.shape[1] < (6 if names == IN_MOT_ORDER else len(names) - names[::-1].count(None)):
        wanted = "frame, id, left, top, width and height" if names == IN_MOT_ORDER else "it names"
        raise BadBoxesError(f"{path} needs the columns {wanted}, and has {table.shape[1]}.")
    rows = table.reindex(columns=range(len(names))).set_axis(names, axis=1)[
        list(filter(None, names))
    ]
    if "class_id" in rows and not pd.api.types.is_numeric_dtype(rows.class_id):
        rows = rows.drop(columns="class_name", errors="ignore")
        rows = rows.rename(columns={"class_id": "class_name"})
    try:
        return rows.astype({name: "str" if name in TEXT_COLUMNS else "float64" for name in rows})
    except ValueError as error:
        raise BadBoxesError(f"{path} has text where a number belongs: {error}.") from error


def _rows_of_folder(folder: Path, declared: str | None, video: str) -> Iterator[pd.DataFrame]:
    files = frame_files(folder, video)
    if not files:
        raise BadBoxesError(f"{folder} has no file for each frame, such as {video}_1.txt.")
    for numbers in batched(sorted(files), FILES_AT_ONCE):
        texts = {number: decoded(files[number].read_bytes()) for number in numbers}
        lines = [
            [str(number), *line.replace(",", " ").split()]
            for number, text in texts.items()
            for line in filter(str.strip, text.splitlines())
        ]
        if lines and declared:
            text = "\n".join(map(" ".join, lines))
            yield _parsed(folder, text, " ", ["frame", *declared_names(declared)])
        elif lines:
            yield _as_ultralytics(folder, lines)


def _as_ultralytics(folder: Path, lines: list[list[str]]) -> pd.DataFrame:
    """A class and a centred box in shares; then a confidence, an id, both or neither."""
    refusal = BadBoxesError(
        f"The rows in {folder} are not a class and a box in shares of the frame. Name their "
        "columns with --columns."
    )
    if not all(6 <= len(cells) <= 8 for cells in lines):
        raise refusal
    try:
        table = pd.DataFrame(lines).reindex(columns=range(8)).astype("float64")
    except ValueError as error:
        raise refusal from error
    rows = table.set_axis(
        ["frame", "class_id", "cx", "cy", "w", "h", "confidence", "track_id"], axis=1
    )
    if (rows[["cx", "cy", "w", "h"]] > 1.5).any(axis=None):
        raise refusal
    only_an_id = rows.track_id.isna() & (rows.confidence >= 1)
    rows.loc[only_an_id, "track_id"] = rows.confidence
    rows.loc[only_an_id, "confidence"] = np.nan
    return rows
