"""The rows of a table, in the formats that people save, as text."""

import codecs
import csv
import io
import json
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from reid.data.images import SUFFIXES
from reid.data.sources.archives import require_within
from reid.data.vocabulary import column_names
from reid.errors import ReidError
from reid.storage.tables import read_header

MAX_BYTES = 512 * 2**20
MAX_PARQUET_ROWS = 10_000_000
# Read as Windows-1252, other scripts come out as runs of accented letters, or as symbols.
NOT_WESTERN = re.compile(
    r"[^\0-\x7f]{3}|(?<![A-Za-z])[^\0-\x7f]{2}(?![A-Za-z])|[^\0-\x7fÀ-ÿŒœŠšŽž\xa0’–—°€]"
)
Rows = Iterator[tuple[int, list[str]]]


def readings(path: Path) -> list[Rows]:
    """Each way to read the file, as numbered rows: one for each delimiter, or for each sheet."""
    if path.stat().st_size > MAX_BYTES:
        raise ReidError(f"{path} is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        return [_parquet_rows(path)]
    if suffix == ".xlsx":
        return _sheets(path)
    text = decoded(path.read_bytes())
    if suffix in (".json", ".jsonl"):
        return [_json_rows(path, text)]
    return [*(_text_rows(path, text, delimiter) for delimiter in ",;\t|"), _list_rows(text)]


def require_known_encoding(path: Path) -> None:
    """Nothing in a file says which legacy encoding it has, so only a plausible one is taken."""
    if path.suffix.lower() in (".parquet", ".xlsx"):
        return
    data = path.read_bytes()
    if _encoding(data) == "cp1252" and NOT_WESTERN.search(decoded(data)):
        raise ReidError(
            f"{path} is in an encoding such as GBK, Shift-JIS or Windows-1251, which cannot be "
            "told apart. Save it as UTF-8."
        )


def _encoding(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if data.decode(errors="ignore").encode() == data else "cp1252"


def decoded(data: bytes) -> str:
    return data.decode(_encoding(data), errors="replace")


def open_text(path: Path) -> TextIO:
    """For a file of numbers that is too long to hold. Its start tells its encoding."""
    with path.open("rb") as file:
        return path.open(encoding=_encoding(file.read(4096)), errors="replace")


def _cells(values: Iterable[Any]) -> list[str]:
    return ["" if value is None else str(value).strip() for value in values]


def tidy_label(cell: str) -> str | None:
    """One spelling for what looks the same: any space is a plain one, and accents are composed."""
    return unicodedata.normalize("NFC", re.sub(r"[^\S\r\n]", " ", cell)) or None


def _text_rows(path: Path, text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, _cells(cells)
    except csv.Error as error:
        raise ReidError(f"{path}, row {reader.line_num}: {error}. Is a quote open?") from error


def _list_rows(text: str) -> Rows:
    """Lines of `path id` with no header, as MSMT17 and many toolkits have them."""
    lines = [line.split() for line in text.splitlines()]
    first = next(filter(None, lines), [])
    if len(first) == 2 and Path(first[0]).suffix.lower() in SUFFIXES:
        yield 0, ["path", "person_id"]
        yield from enumerate(lines, 1)


def _json_rows(path: Path, text: str) -> Rows:
    """A list of records, or a record on each line."""
    try:
        lines = path.suffix.lower() == ".jsonl"
        records = (
            [json.loads(x) for x in text.split("\n") if x.strip()] if lines else json.loads(text)
        )
    except ValueError:
        return
    if isinstance(records, list) and all(isinstance(record, dict) for record in records):
        header = list(dict.fromkeys(key for record in records for key in record))
        yield 0, header
        yield from enumerate((_cells(map(record.get, header)) for record in records), 1)


def _sheets(path: Path) -> list[Rows]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as zipped:
            require_within(path, 0, sum(entry.file_size for entry in zipped.infolist()))
        book = openpyxl.load_workbook(io.BytesIO(path.read_bytes()), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise ReidError(f"{path} is not a workbook that can be read: {error}.") from error
    return [enumerate(map(_cells, sheet.values), 1) for sheet in book.worksheets]


def _parquet_rows(path: Path) -> Rows:
    if read_header(path):  # One of our own tables, such as a gallery.
        return
    header = [name for name in pq.read_schema(path).names if not name.startswith("__")]
    yield 0, header
    if pq.read_metadata(path).num_rows > MAX_PARQUET_ROWS:  # A small file can hold billions.
        raise ReidError(f"{path} has more than the limit of {MAX_PARQUET_ROWS:,} rows.")
    used = [cell for cell, name in zip(header, column_names(header), strict=True) if name]
    table = pq.read_table(path, columns=used)
    text = {name: table[name].cast(pa.string()).to_pandas() for name in used}
    frame = pd.DataFrame(text).reindex(columns=header).astype("str").fillna("")
    yield from enumerate(map(_cells, frame.itertuples(index=False)), 1)
