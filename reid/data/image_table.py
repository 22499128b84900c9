"""The image table: encoded images and their labels, in Parquet shards.

A shard is named for its rows and never changes. New images go into new shards, so DVC stores each
image about once however often the data grows.
"""

import hashlib
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from reid.data.listing import LABELS
from reid.errors import PassingError
from reid.tables import read_header, write_table

COLUMNS = [*LABELS, "digest"]
SCHEMA = pa.schema([*((name, pa.string()) for name in COLUMNS), ("data", pa.binary())])
SHARD_BYTES = 16 * 2**20


def rows_digest(rows: pd.DataFrame) -> str:
    """A digest of the rows' values, whatever their order."""
    text = rows.sort_values(list(rows.columns)).to_csv(index=False, lineterminator="\n")
    return hashlib.sha256(text.encode()).hexdigest()


class ImageTable:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def index(self) -> pd.DataFrame:
        """Every column but the bytes, plus each row's `shard` and `row`."""
        parts = [SCHEMA.empty_table().select(COLUMNS).to_pandas().assign(shard="", row=0)]
        for shard in sorted(self.folder.glob("*.parquet")):
            read_header(shard)
            part = pq.read_table(shard, columns=COLUMNS).to_pandas()
            parts.append(part.assign(shard=shard.name, row=range(len(part))))
        return pd.concat(parts, ignore_index=True)

    def update(self, wanted: pd.DataFrame) -> None:
        """Make the table hold exactly these rows, reading new ones from their `path`."""
        stored = self.index.merge(wanted[COLUMNS], how="left", indicator=True)
        twice = stored.duplicated("image_id", keep=False)
        stale = set(stored.shard[(stored["_merge"] != "both") | twice])
        new = wanted[~wanted.image_id.isin(stored.image_id[~stored.shard.isin(stale)])]
        new = new.sort_values("image_id")
        for name in stale:
            (self.folder / name).unlink()
        sizes = np.cumsum([path.stat().st_size for path in new.path], dtype=np.int64)
        for _, rows in new.groupby(sizes // SHARD_BYTES):
            data = [path.read_bytes() for path in rows.path]
            if [hashlib.sha256(file).hexdigest() for file in data] != list(rows.digest):
                raise PassingError("An image changed while it was being read. Run again.")
            table = pa.Table.from_pandas(rows[COLUMNS].assign(data=data), SCHEMA, False)
            write_table(self.folder / f"{rows_digest(rows[COLUMNS])[:16]}.parquet", table, {})
        del self.index

    def read(self, image_ids: Iterable[str]) -> Iterator[tuple[list[int], list[bytes]]]:
        """Positions in `image_ids` and their files, a shard at a time."""
        rows = self.index.set_index("image_id").loc[list(image_ids)].reset_index()
        for shard, part in rows.groupby("shard"):
            column = pq.read_table(self.folder / str(shard), columns=["data"])["data"]
            yield list(part.index), column.take(part.row.to_numpy()).to_pylist()
