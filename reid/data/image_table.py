"""The image table: each distinct image's encoded bytes under its digest, in Parquet shards.

It holds no labels; `reid.data.identities` has those. A shard is named for its images and never
changes. New images go into new shards, so DVC stores each image about once, however often the data
grows or is relabelled.
"""

import hashlib
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from reid.data.images import Files
from reid.errors import TransientError
from reid.storage.digests import digest_of
from reid.storage.tables import read_header, write_table

VERSION = 2  # A shard of version 1 also has its images' labels.
SHARD_BYTES = 16 * 2**20


class ImageTable:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def index(self) -> pd.DataFrame:
        """The `digest`, `shard` and `row` of each image."""
        parts = [pd.DataFrame({"digest": [], "shard": []}, dtype="str").assign(row=0)]
        for shard in sorted(self.folder.glob("*.parquet")):
            read_header(shard, VERSION)
            part = pq.read_table(shard, columns=["digest"]).to_pandas()
            parts.append(part.assign(shard=shard.name, row=range(len(part))))
        return pd.concat(parts, ignore_index=True)

    def read(self, rows: pd.DataFrame) -> Files:
        """Positions in `rows` and their files, a shard at a time."""
        places = self.index.drop_duplicates("digest").set_index("digest")
        for shard, part in places.loc[list(rows.digest)].reset_index().groupby("shard"):
            column = pq.read_table(self.folder / str(shard), columns=["data"])["data"]
            yield list(part.index), column.take(part.row.to_numpy()).to_pylist()

    def update(self, wanted: pd.DataFrame) -> None:
        """Make the table hold exactly these images, reading new ones from their `path`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        stored = self.index
        unwanted = ~stored.digest.isin(wanted.digest) | stored.digest.duplicated()
        stale = set(stored.shard[unwanted]) | set(filter(self._has_labels, set(stored.shard)))
        kept = stored.digest[~stored.shard.isin(stale)]
        new = wanted[~wanted.digest.isin(kept)].sort_values("image_id").drop_duplicates("digest")
        for name in stale:
            (self.folder / name).unlink()
        sizes = np.cumsum([path.stat().st_size for path in new.path], dtype=np.int64)
        for _, rows in new.groupby(sizes // SHARD_BYTES):
            data = [path.read_bytes() for path in rows.path]
            if [hashlib.sha256(file).hexdigest() for file in data] != list(rows.digest):
                raise TransientError("An image changed while it was being read. Run again.")
            self._write_shard(list(rows.digest), data)
        del self.index

    def _has_labels(self, shard: str) -> bool:
        return "person_id" in pq.read_schema(self.folder / shard).names

    def _write_shard(self, digests: Collection[str], data: list[bytes]) -> None:
        table = pa.table({"digest": digests, "data": pa.array(data, pa.binary())})
        write_table(self.folder / f"{digest_of(digests)[:16]}.parquet", table, {}, VERSION)
