"""The identity table: who each image shows, and where and when it was taken.

It is small, and apart from the images, so merging two ids rewrites no image.
"""

import hashlib
from pathlib import Path

import pandas as pd

from reid.data.listing import LABELS, typed
from reid.storage.tables import read_header, write_frame

COLUMNS = [*LABELS, "digest"]


def write_identities(path: Path, rows: pd.DataFrame) -> None:
    write_frame(path, rows[COLUMNS].sort_values("image_id"), {})


def read_identities(path: Path) -> pd.DataFrame:
    """Data of version 0.2 has no such file: there, the labels are in the shards beside it."""
    if path.exists():
        read_header(path)
        return typed(pd.read_parquet(path))
    columns = ["image_id", "person_id", "camera_id", "track_id", "subset", "digest"]
    shards = sorted(path.with_name("images").glob("*.parquet"))
    parts = [pd.read_parquet(shard, columns=columns) for shard in shards]
    return typed(pd.concat([pd.DataFrame(columns=columns), *parts]).reset_index(drop=True))


def rows_digest(rows: pd.DataFrame) -> str:
    """A digest of the rows' values, whatever their order."""
    filled = rows.dropna(axis="columns", how="all")
    text = filled.sort_values(list(filled.columns)).to_csv(index=False, lineterminator="\n")
    return hashlib.sha256(text.encode()).hexdigest()
