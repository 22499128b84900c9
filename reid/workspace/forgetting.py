"""`reid forget`: taking one person's images and vectors out of every store of a workspace."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reid.data.datasets.custom.reviewing import apply_verdicts
from reid.data.decisions import read_decisions
from reid.data.identities import read_identities
from reid.data.images import SUFFIXES
from reid.data.listing import ERASED, typed
from reid.data.tracks import track_names
from reid.storage.digests import file_digest
from reid.storage.files import atomic
from reid.workspace.paths import Workspace

# The columns of our tables that hold an image's digest.
DIGEST_COLUMNS = ("digest", "first", "second")
# What DVC's cache holds beside tables and weights is small text: reports, findings and plans.
LARGEST_TEXT = 64 * 2**20


@dataclass
class Traces:
    """What a person can be known by in a workspace's files."""

    person: str
    digests: set[str] = field(default_factory=set)
    image_ids: set[str] = field(default_factory=set)

    def rows_in(self, table: pa.Table) -> pa.Array:
        wanted = dict.fromkeys(DIGEST_COLUMNS, self.digests)
        if "digest" not in table.column_names:
            wanted["image_id"] = self.image_ids
        found = pa.array([False] * len(table), pa.bool_())
        for name in wanted.keys() & set(table.column_names):
            if pa.types.is_string(kind := table[name].type) or pa.types.is_large_string(kind):
                found = pc.or_(found, pc.is_in(table[name], pa.array(wanted[name], kind)))
        return found


def rows_of(rows: pd.DataFrame, person: str) -> pd.DataFrame:
    """A person by their id, or an unlabelled one by their track, as CAMERA/TRACK."""
    return rows[(rows.person_id == person) | (track_names(rows) == person)]


def stored_rows(workspace: Workspace, person: str) -> pd.DataFrame:
    """The person's rows in every copy of the data, also those that a reviewer has just linked."""
    decisions, found = read_decisions(workspace.decision_logs), []
    for folder in _data_folders(workspace):
        rows, _, _ = apply_verdicts(read_identities(folder / "identities.parquet"), decisions)
        before = read_identities(folder / "identities.parquet")
        people = set(rows.person_id[rows_of(before, person).index].dropna())
        found += [rows_of(rows, person), before[rows.person_id.isin(people)]]
    for file in _cached(workspace):  # Earlier runs may hold images that the source has lost since.
        if {"person_id", "digest", "camera_id"} <= set(_columns(file)):
            labels = [name for name in _columns(file) if name not in ("data", "embedding")]
            found.append(rows_of(typed(pd.read_parquet(file, columns=labels)), person))
    return typed(pd.concat([pd.DataFrame(columns=["digest"]), *found], ignore_index=True))


def erase(workspace: Workspace, traces: Traces) -> None:
    """Tables lose the person's rows. What cannot be edited is deleted, and a run makes it again."""
    spaces = [workspace, workspace.night, workspace.study]
    folders = [*_data_folders(workspace), *(space.root / "features" for space in spaces)]
    folders += [space.proposals.parent for space in spaces]
    for file in [file for folder in folders for file in folder.rglob("*.parquet")]:
        _drop_rows(file, traces)
    for space in spaces:
        space.report.unlink(missing_ok=True)
        for folder in (space.scores(""), space.checkpoints):
            shutil.rmtree(folder, ignore_errors=True)
    shutil.rmtree(workspace.shared("job"), ignore_errors=True)
    for file in list(_cached(workspace)):
        if _shows(file, traces):
            file.unlink()
    erase_copies(workspace.shared("sources"), traces)


def erase_copies(cache: Path, traces: Traces) -> None:
    """Crops that were cut from frames or video, and images that were unpacked from an archive."""
    for file in list(cache.rglob("*")):
        if (
            file.suffix.lower() in SUFFIXES
            and file.is_file()
            and file_digest(file) in traces.digests
        ):
            # A manifest may still list it, and a crop would be cut again, so a note stays.
            file.unlink()
            file.write_bytes(ERASED)


def _data_folders(workspace: Workspace) -> list[Path]:
    spaces = [workspace, workspace.night, workspace.study]
    folders = [*(space.data for space in spaces), *workspace.shared("champions").glob("*")]
    return [folder for folder in folders if folder.is_dir()]


def _cached(workspace: Workspace) -> Iterator[Path]:
    return filter(Path.is_file, (workspace.root / ".dvc/cache/files").rglob("*"))


def _columns(file: Path) -> list[str]:
    with file.open("rb") as opened:
        return list(pq.read_schema(file).names) if opened.read(4) == b"PAR1" else []


def _has_rows_of(file: Path, traces: Traces) -> bool:
    keys = [name for name in _columns(file) if name in (*DIGEST_COLUMNS, "image_id")]
    return bool(keys and pc.any(traces.rows_in(pq.read_table(file, columns=keys))).as_py())


def _drop_rows(file: Path, traces: Traces) -> None:
    if _has_rows_of(file, traces):
        table = pq.read_table(file)
        with atomic(file) as partial:  # Never in place, because it may be a link into DVC's cache.
            pq.write_table(table.filter(pc.invert(traces.rows_in(table))), partial)


def _shows(file: Path, traces: Traces) -> bool:
    if _columns(file):
        return _has_rows_of(file, traces)
    if file.stat().st_size > LARGEST_TEXT:
        return False
    content = file.read_bytes()
    is_report = content.lstrip().startswith(b"<!doctype html>")
    return is_report or any(f'"{name}"'.encode() in content for name in traces.image_ids)
