"""Parquet files that carry a versioned header."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reid.errors import ReidError
from reid.storage.files import atomic, sync
from reid.storage.versions import stamped, unstamped

HEADER_KEY = b"reidflow"


def among(
    values: "pd.Series[str]", others: "pd.Series[str] | Collection[str]"
) -> "pd.Series[bool]":
    """`values.isin(others)`, which is slow in pandas when `others` is a long column of text."""
    wanted = others if isinstance(others, pd.Series) else list(others)
    texts = (pa.array(column, pa.large_string(), from_pandas=True) for column in (values, wanted))
    return pd.Series(np.asarray(pc.is_in(*texts), bool), values.index)


def write_table(path: Path, table: pa.Table, header: Mapping[str, Any], version: int = 1) -> None:
    table = table.replace_schema_metadata({HEADER_KEY: json.dumps(stamped(header, version))})
    text = [field.name for field in table.schema if "string" in str(field.type)]
    with atomic(path) as partial:
        pq.write_table(table, partial, row_group_size=8192, use_dictionary=text)
        sync(partial)


def write_frame(path: Path, rows: pd.DataFrame, header: Mapping[str, Any]) -> None:
    write_table(path, pa.Table.from_pandas(rows, preserve_index=False), header)


def columns_of(file: Path) -> list[str]:
    """There are none in a file that is not Parquet, or that a kill has cut short."""
    try:
        return list(pq.read_schema(file).names)
    except pa.ArrowException:
        return []


def read_header(path: Path, newest: int = 1) -> dict[str, Any]:
    """The header, which is empty in a table made elsewhere."""
    if not path.is_file():
        raise ReidError(f"{path} does not exist. Check the path.")
    try:
        metadata = pq.read_schema(path).metadata or {}
    except pa.ArrowException as error:
        raise ReidError(f"{path} is not a Parquet file that can be read: {error}") from error
    return unstamped(json.loads(metadata.get(HEADER_KEY, b"{}")), path, newest)
