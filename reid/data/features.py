"""The feature table: one embedding for each image, whatever method made it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from reid.arrays import Floats, Ints
from reid.data.labels import Labels
from reid.data.npz_features import read_npz
from reid.data.protocol import Protocol
from reid.data.vocabulary import SUBSET_NAMES, SUBSETS, column_names
from reid.errors import ReidError
from reid.storage.tables import HEADER_KEY, read_header, write_table

log = logging.getLogger(__name__)
IDS = ["image_id", "person_id", "camera_id", "track_id", "subset"]


class Notes(TypedDict, total=False):
    """The rest of a table's header. All but `maps` are a gallery's.

    layouts: how each source was read.
    record: in a workspace's own gallery, the state of the record that it was made from.
    decided: a digest of the reviewers' decisions that its labels follow.
    track_calibration: the fields of a `reid.evaluation.calibration.Calibration`.
    calibration: one between single images, which earlier releases stored.
    maps: the activation maps of a few images, by digest and branch.
    """

    layouts: dict[str, str | None]
    timezone: str
    keep_days: float | None
    record: str | None
    decided: str
    track_calibration: dict[str, Any]
    calibration: object
    maps: dict[str, dict[str, list[list[float]]]]


@dataclass(frozen=True)
class FeatureTable:
    """`model` says which model made the vectors: its `digest`, and the `uri` that loads it."""

    rows: pd.DataFrame
    embeddings: Floats
    protocol: Protocol
    model: dict[str, str] = field(default_factory=dict)
    notes: Notes = field(default_factory=Notes)

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: NDArray[Any]) -> "FeatureTable":
        """The rows at these positions or under this mask. A run of rows is not copied."""
        positions = np.flatnonzero(positions) if positions.dtype == bool else positions
        run = len(positions) > 0 and bool((np.diff(positions) == 1).all())
        chosen = slice(positions[0], positions[-1] + 1) if run else positions
        rows = self.rows.iloc[chosen].reset_index(drop=True)
        return replace(self, rows=rows, embeddings=self.embeddings[chosen])

    def subset(self, *names: str) -> "FeatureTable":
        return self.take(self.rows.subset.isin(names).to_numpy())

    def trials(self) -> Iterator[tuple[int, "FeatureTable"]]:
        for trial in sorted(set(self.rows.trial)):
            yield trial, self.take((self.rows.trial == trial).to_numpy())

    def labels(self) -> Labels:
        return Labels.of(self.rows, self.protocol.rule)

    @staticmethod
    def concat(tables: Sequence["FeatureTable"]) -> "FeatureTable":
        """Stack tables. Narrower embeddings are padded with zeros, which changes no distance."""
        if len(tables) == 1:
            return tables[0]
        width = max(table.embeddings.shape[1] for table in tables)
        padded = [
            np.pad(t.embeddings, [(0, 0), (0, width - t.embeddings.shape[1])]) for t in tables
        ]
        rows = pd.concat([table.rows for table in tables], ignore_index=True)
        return replace(tables[0], rows=rows, embeddings=np.concatenate(padded))

    def write(self, path: Path) -> None:
        values = pa.array(self.embeddings.astype(np.float32, copy=False).ravel())
        column = pa.FixedSizeListArray.from_arrays(values, self.embeddings.shape[1])
        table = pa.Table.from_pandas(self.rows, preserve_index=False)
        header = {"protocol": asdict(self.protocol), "model": self.model, "notes": self.notes}
        write_table(path, table.append_column("embedding", column), header)

    @classmethod
    def read(cls, path: Path, vectors: bool = True) -> "FeatureTable":
        """Also opens tables from elsewhere: integer ids, plain lists and no header.

        Without `vectors`, the embeddings have no columns.
        """
        if path.suffix.lower() == ".npz":
            return cls._from_npz(path)
        header = read_header(path)
        file = pq.ParquetFile(path, pre_buffer=False)
        renamed = {} if header else _our_names(path, file.schema_arrow.names)
        names = [renamed.get(name, name) for name in file.schema_arrow.names]
        if missing := {"person_id", "subset", "embedding"} - set(names):
            raise ReidError(
                f"{path} is not a feature table: it lacks {', '.join(sorted(missing))}. It needs "
                "the columns image_id, person_id, camera_id, subset and embedding."
            )
        table = file.read([name for name in file.schema_arrow.names if name != "embedding"])
        table = table.rename_columns([name for name in names if name != "embedding"])
        rows = table.to_pandas(ignore_metadata=True)
        for name in IDS:
            rows[name] = pd.Series(_text(table, name, path), rows.index, "str")
        rows["image_id"] = rows.image_id.fillna(pd.Series(rows.index.astype("str")))
        rows["subset"] = _subsets(rows.subset, path)
        rows["trial"] = rows.trial.fillna(0) if "trial" in names else 0
        protocol = Protocol(**header["protocol"]) if header else _assumed_protocol(rows)
        embeddings = (
            _read_embeddings(file, path) if vectors else np.empty((len(rows), 0), np.float32)
        )
        return cls(rows, embeddings, protocol, header.get("model", {}), header.get("notes", {}))

    @classmethod
    def _from_npz(cls, path: Path) -> "FeatureTable":
        given, embeddings = read_npz(path)
        rows = given.reindex(columns=IDS).astype("str").assign(trial=0)
        rows["image_id"] = rows.image_id.fillna(pd.Series(rows.index.astype("str")))
        rows["subset"] = _subsets(rows.subset, path)
        return cls(rows, embeddings, _assumed_protocol(rows))


def _our_names(path: Path, header: list[str]) -> dict[str, str]:
    """Our names for the label columns of a table from elsewhere. The unused ones are logged."""
    renamed = {c: name for c, name in zip(header, column_names(header), strict=True) if name in IDS}
    if len(set(renamed.values())) < len(renamed):
        raise ReidError(
            f"Two of the columns {', '.join(renamed)} in {path} mean the same. Drop one."
        )
    unused = [c for c in header if c not in (*renamed, "image_id", "trial", "embedding")]
    for column in unused:
        if "camera_id" not in renamed.values() and "cam" in column.lower():
            raise ReidError(f"{path} has the unknown column {column}. Name the camera's camera_id.")
    if unused := [column for column in unused if not column.startswith("__")]:
        log.warning("columns of %s that are not used: %s", path, ", ".join(unused))
    return {column: str(name) for column, name in renamed.items()}


def _text(table: pa.Table, name: str, path: Path) -> "pd.Series[str] | None":
    if name not in table.column_names:
        return None
    try:
        return table[name].cast(pa.string()).to_pandas()
    except pa.ArrowException as error:
        raise ReidError(f"The column {name} of {path} must hold text or numbers.") from error


def _subsets(given: "pd.Series[str]", path: Path) -> "pd.Series[str]":
    subsets = given.str.strip().str.lower().map(SUBSET_NAMES).astype("str")
    if (unknown := subsets.isna()).any():
        raise ReidError(
            f"In the column subset of {path}, {unknown.sum()} rows have a value such as "
            f"{given[unknown].iloc[0]}. It must be one of {', '.join(SUBSETS)}."
        )
    return subsets


def _assumed_protocol(rows: pd.DataFrame) -> Protocol:
    if rows.camera_id.nunique() > 1:
        return Protocol.under("unnamed", "camera")
    return Protocol.under("unnamed", "track" if rows.track_id.nunique() > 1 else "self")


def _read_embeddings(file: pq.ParquetFile, path: Path) -> Floats:
    """Fill one array batch by batch, so that the table is never in memory twice."""
    kind = getattr(file.schema_arrow.field("embedding").type, "value_type", pa.null())
    if not file.metadata.num_rows and HEADER_KEY in (file.schema_arrow.metadata or {}):
        return np.empty((0, file.schema_arrow.field("embedding").type.list_size), np.float32)
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)) or not file.metadata.num_rows:
        raise ReidError(f"{path} holds no embeddings: that column should be lists of numbers.")
    dtype = np.float32 if kind in (pa.float16(), pa.float32()) else np.float64
    out = np.empty((0, 0), dtype)
    for start, block in embedding_blocks(path):
        if not start:
            out = np.empty((file.metadata.num_rows, block.shape[1]), dtype)
        out[start : start + len(block)] = block
    return out


def embedding_blocks(path: Path) -> Iterator[tuple[int, Floats]]:
    """A table's embeddings, a few thousand at a time, each block with the number of its first."""
    width, done = 0, 0
    for batch in pq.ParquetFile(path, pre_buffer=False).iter_batches(2048, columns=["embedding"]):
        column = getattr(batch[0], "storage", batch[0])  # An Arrow tensor is stored as a list.
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        width = width or lengths[0]
        if len(wrong := np.flatnonzero((lengths != width) | (lengths == 0))):
            raise ReidError(f"In {path}, row {done + wrong[0]}'s embedding has another length.")
        block = column.flatten().to_numpy(zero_copy_only=False).reshape(len(batch), -1)
        if len(wrong := np.flatnonzero(~np.isfinite(block).all(1))):
            raise ReidError(
                f"In {path}, row {done + wrong[0]}'s embedding holds NaN or infinity. "
                "Check the model that made it."
            )
        yield done, block
        done += len(batch)


def embeddings_at(path: Path, positions: Ints) -> Floats:
    """Those of one of our own tables at these rising positions. Other row groups are not read."""
    file, parts, start = pq.ParquetFile(path, pre_buffer=False), [], 0
    for group in range(file.num_row_groups):
        count = file.metadata.row_group(group).num_rows
        if len(wanted := positions[(positions >= start) & (positions < start + count)]):
            column = file.read_row_group(group, ["embedding"])[0].combine_chunks()
            parts.append(column.flatten().to_numpy().reshape(count, -1)[wanted - start])
        start += count
    return np.concatenate(parts)
