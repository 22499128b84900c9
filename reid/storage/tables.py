"""Parquet files that carry a versioned header."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from reid.errors import ReidError
from reid.storage.files import atomic, sync
from reid.storage.versions import stamped, unstamped

HEADER_KEY = b"reidflow"


def write_table(path: Path, table: pa.Table, header: Mapping[str, Any], version: int = 1) -> None:
    table = table.replace_schema_metadata({HEADER_KEY: json.dumps(stamped(header, version))})
    text = [field.name for field in table.schema if "string" in str(field.type)]
    with atomic(path) as partial:
        pq.write_table(table, partial, row_group_size=8192, use_dictionary=text)
        sync(partial)


def write_frame(path: Path, rows: pd.DataFrame, header: Mapping[str, Any]) -> None:
    write_table(path, pa.Table.from_pandas(rows, preserve_index=False), header)


def read_header(path: Path, newest: int = 1) -> dict[str, Any]:
    """The header, which is empty in a table made elsewhere."""
    if not path.is_file():
        raise ReidError(f"{path} does not exist. Check the path.")
    try:
        metadata = pq.read_schema(path).metadata or {}
    except pa.ArrowException as error:
        raise ReidError(f"{path} is not a Parquet file that can be read: {error}") from error
    return unstamped(json.loads(metadata.get(HEADER_KEY, b"{}")), path, newest)
