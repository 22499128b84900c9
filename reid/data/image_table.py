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
from reid.storage.files import link_or_copy
from reid.storage.tables import among, read_header, write_table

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
        stored = self.index[among(self.index.digest, rows.digest)].drop_duplicates("digest")
        wanted = stored.set_index("digest").loc[rows.digest.tolist()].reset_index()
        for shard, part in wanted.groupby("shard"):
            column = pq.read_table(self.folder / str(shard), columns=["data"])["data"]
            yield list(part.index), column.take(part.row.to_numpy()).to_pylist()

    def update(self, wanted: pd.DataFrame) -> None:
        """Make the table hold exactly these images."""
        self.add(wanted)
        self.retain(wanted.digest)

    def add(self, rows: pd.DataFrame) -> None:
        """Those of these images that the table lacks are read from their `path`."""
        self.folder.mkdir(parents=True, exist_ok=True)
        new = rows[~among(rows.digest, self.index.digest)]
        new = new.sort_values("image_id").drop_duplicates("digest")
        sizes = np.cumsum([Path(path).stat().st_size for path in new.path], dtype=np.int64)
        for _, part in new.groupby(sizes // SHARD_BYTES):
            data = [Path(path).read_bytes() for path in part.path]
            if [hashlib.sha256(file).hexdigest() for file in data] != list(part.digest):
                raise TransientError("An image changed while it was being read. Run again.")
            self._write_shard(list(part.digest), data)
        if len(new):
            del self.index

    def retain(self, digests: "pd.Series[str]") -> None:
        """Remove all other images. A shard goes only once what stays of it is in another."""
        stored = self.index
        wanted = among(stored.digest, digests) & ~stored.digest.duplicated()
        stale = set(stored.shard[~wanted]) | set(filter(self._has_labels, stored.shard.unique()))
        written = set()
        for name in sorted(stale):
            kept = stored[wanted & (stored.shard == name)]
            for _, data in self.read(kept):
                written.add(self._write_shard(list(kept.digest), data))
            if name not in written:
                (self.folder / name).unlink()
        if stale:
            del self.index

    def share(self, other: "ImageTable") -> None:
        """Add the other table's shards that hold an image which this one lacks, as links."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lacking = other.index[~among(other.index.digest, self.index.digest)]
        for name, part in lacking.groupby("shard"):
            target = self.folder / str(name)
            if target.exists():  # It has lost images since, and kept its name.
                target = target.with_stem(digest_of(part.digest.tolist())[:16])
            link_or_copy(other.folder / str(name), target)
        del self.index

    def _has_labels(self, shard: str) -> bool:
        return "person_id" in pq.read_schema(self.folder / shard).names

    def _write_shard(self, digests: Collection[str], data: list[bytes]) -> str:
        table = pa.table({"digest": digests, "data": pa.array(data, pa.binary())})
        name = f"{digest_of(digests)[:16]}.parquet"
        write_table(self.folder / name, table, {}, VERSION)
        return name
