"""Manifests, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from bs4 import UnicodeDammit

from reid.data.listing import Entry, Listing, Problem
from reid.errors import ReidError
from reid.suggestions import suggestion
from reid.tables import read_header

MAX_BYTES = 512 * 2**20
MAX_PARQUET_ROWS = 10_000_000
MAX_TITLE_ROWS = 50
COLUMNS = ("path", "person_id", "camera_id", "track_id", "subset")
ALIASES = {name.replace("_", ""): name for name in COLUMNS} | {
    "person": "person_id", "pid": "person_id", "camera": "camera_id", "cam": "camera_id",
    "camid": "camera_id", "track": "track_id", "split": "subset",
}  # fmt: skip
SUBSETS = ("train", "validation", "gate", "test", "query", "gallery")
Rows = Iterator[tuple[int, list[str]]]


def is_manifest(path: Path) -> bool:
    """Whether a table found in a folder is meant as a manifest: it has a column named path."""
    if path.stem.lower() == "manifest":
        return True
    return path.suffix.lower() != ".txt" and _find_header(path, {"path"}) is not None


def read_manifest(path: Path) -> Listing:
    found = _find_header(path, {"path", "person_id"})
    if found is None:
        raise ReidError(
            f"{path} has no header row with the columns path and person_id. Add one; camera_id, "
            "track_id and subset are optional."
        )
    header, rows = found
    names = [_column(cell) for cell in header]
    _check_header(path, header, names)
    listing = Listing([])
    seen: dict[str, Entry] = {}
    for line, cells in rows:
        if not any(cells) or cells == header:
            continue
        where = f"{path.name}, row {line}"
        if any(cells[len(header) :]):
            message = f"{where}: it has {len(cells)} cells, and the header has {len(header)}"
            listing.problems.append(Problem("fatal", message))
            continue
        row = {name: cell or None for name, cell in zip_longest(names, cells) if name}
        file = Path((row["path"] or "").replace("\\", "/"))
        subset = (row.get("subset") or "").lower() or None
        labels = (row["person_id"], row.get("camera_id"), row.get("track_id"), subset)
        entry = Entry(path.parent / file, file.as_posix(), *labels)
        if problem := _problem(where, entry, seen.get(entry.image_id, entry)):
            listing.problems.append(problem)
        else:
            seen[entry.image_id] = entry
    listing.entries += seen.values()
    return listing


def _problem(where: str, entry: Entry, earlier: Entry) -> Problem | None:
    if entry.image_id == "." or entry.person_id is None:
        return Problem("broken", f"{where}: its path or its person_id is empty")
    if any(re.search("[\r\n]", label or "") for label in entry[1:]):
        return Problem("fatal", f"{where}: a cell runs over several lines. Is a quote open?")
    if re.fullmatch(r"\d[.,]\d+E\+\d+", entry.person_id):
        cause = "a number that a spreadsheet has rounded. Save the column as text"
        return Problem("fatal", f"{where}: the person_id {entry.person_id} is {cause}")
    if entry.subset not in (None, *SUBSETS):
        return Problem("fatal", f"{where}: {entry.subset} is not one of {', '.join(SUBSETS)}")
    if earlier != entry:
        return Problem("fatal", f"{where}: {entry.image_id} is listed before with other labels")
    return None


def _column(cell: str) -> str | None:
    return ALIASES.get(re.sub(r"[\W_]", "", cell.lower()))


def _check_header(path: Path, header: list[str], names: list[str | None]) -> None:
    for cell, name in zip(header, names, strict=True):
        if name and names.count(name) > 1:
            raise ReidError(f"{path} has two columns for {name}. Rename or remove one.")
        # Ignoring a misspelt camera column would silently change the protocol.
        missing = [column for column in COLUMNS if column not in names]
        if not name and (hint := suggestion(cell.lower(), missing, cutoff=0.75)):
            raise ReidError(f"{path} has the unknown column {cell}.{hint} Rename it.")


def _find_header(path: Path, required: set[str]) -> tuple[list[str], Rows] | None:
    """The first row that names the required columns, under any delimiter, and the rows after it."""
    if path.stat().st_size > MAX_BYTES:
        raise ReidError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    if path.suffix.lower() == ".parquet":
        readings = [_parquet_rows(path)]
    else:
        text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
        readings = [_text_rows(path, text or "", delimiter) for delimiter in ",;\t|"]
    for rows in readings:
        for _, cells in islice(rows, MAX_TITLE_ROWS):
            if required <= {_column(cell) for cell in cells}:
                return cells, rows
    return None


def _text_rows(path: Path, text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ReidError(f"{path}, row {reader.line_num}: {error}. Is a quote open?") from error


def _parquet_rows(path: Path) -> Rows:
    read_header(path)
    names = [name for name in pq.read_schema(path).names if not name.startswith("__")]
    yield 0, names
    if pq.read_metadata(path).num_rows > MAX_PARQUET_ROWS:  # A small file can hold billions.
        raise ReidError(f"{path} has more than the limit of {MAX_PARQUET_ROWS:,} rows.")
    table = pq.read_table(path, columns=[name for name in names if _column(name)])
    text = {name: table[name].cast(pa.string()).to_pandas() for name in table.column_names}
    frame = pd.DataFrame(text).reindex(columns=names).astype("str").fillna("")
    for line, cells in enumerate(frame.itertuples(index=False), 1):
        yield line, [cell.strip() for cell in cells]
