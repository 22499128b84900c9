"""The file beside a gallery that remembers the group of each of its images."""

from pathlib import Path

import pandas as pd

from reid.storage.tables import read_header, write_frame

# The header's key in what `reid link` writes.
LINKS = "links"


def groups_file(gallery: Path) -> Path:
    return gallery.parent / ".reid/groups" / gallery.name


def stored_groups(gallery: Path, rows: pd.DataFrame) -> "pd.Series[str]":
    """Missing for an image that has not been linked yet."""
    if not (file := groups_file(gallery)).exists():
        return pd.Series(index=rows.index, dtype="str")
    read_header(file)
    stored = pd.read_parquet(file)
    return rows[["digest"]].merge(stored, "left", "digest").group.astype("str").set_axis(rows.index)


def store_groups(gallery: Path, rows: pd.DataFrame, groups: "pd.Series[str]") -> None:
    table = rows[["digest"]].assign(group=groups).drop_duplicates("digest")
    write_frame(groups_file(gallery), table, {})
