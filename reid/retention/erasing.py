"""Erasing images, and all that was made from them, from every store of a workspace.

Forgetting and expiry both end here. What must go is worked out from the record and the decisions
each time, so a sweep that was killed, or that a pull has undone, is made good by the next.
"""

import json
import logging
import math
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from reid.data.listing import erase_copies
from reid.errors import ReidError
from reid.models.trained_on import FILE, hash_ids
from reid.people.decisions import REFERENCE_LENGTH, references
from reid.people.forgotten import forgotten_images
from reid.people.history import History
from reid.record.archive import Archive
from reid.record.intake import without_forgotten
from reid.record.state import COLUMNS, Record, recorded
from reid.search.building import read_gallery, write_gallery
from reid.search.gallery_files import gallery_lock
from reid.search.people import forgotten_rows
from reid.search.stored_groups import LINKS
from reid.storage.files import PARTIAL_PREFIX, atomic, link_or_copy
from reid.storage.permissions import closed_bits, restrict
from reid.storage.tables import among, columns_of, read_header
from reid.workspace.galleries import galleries_of, is_gallery
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)
# The columns of our tables that hold an image's digest.
DIGEST_COLUMNS = ("digest", "first", "second")
# What DVC's cache holds beside tables and weights is small text: reports, findings and plans.
LARGEST_TEXT = 64 * 2**20


@dataclass
class Unwanted:
    """forgotten, expired: references of images. `image_ids` are theirs, in tables that have both.
    due: when the next image expires.
    """

    forgotten: set[str]
    expired: set[str] = field(default_factory=set)
    image_ids: set[str] = field(default_factory=set)
    due: float = math.inf

    @property
    def images(self) -> set[str]:
        return self.forgotten | self.expired


def sweep(workspace: Workspace, keep_days: float, more_galleries: Iterable[Path] = ()) -> float:
    """Erase whoever is forgotten or has expired. Returns when the next image expires.

    The caller holds the workspace's lock.
    """
    archive = Archive(workspace)
    with archive.lock:
        record, history = archive.record(), archive.history()
        if not forgotten_images(history) and not any(cut.deleted for cut in record.cuts.values()):
            return math.inf
        kept, history, _ = without_forgotten(record, history)
        kept = kept.without(kept.expired(keep_days))
        if len(kept.rows) < len(record.rows) or archive.holds_more_than(kept):
            archive.store(kept, history)
        galleries = sorted({*all_galleries(workspace), *more_galleries})
        _remove_partial(workspace)
        tables = stored_tables(workspace)
        unwanted = _unwanted([*tables, *galleries], kept, history, keep_days)
        for path in galleries:
            _erase_from_gallery(path, unwanted, record, history)
        _erase(workspace, tables, unwanted)
    return unwanted.due


def all_galleries(workspace: Workspace) -> list[Path]:
    """Those that it lists, and any other in its folders. Half-written ones are removed."""
    listed = galleries_of(workspace)
    found = {*listed.present, *filter(Path.exists, [workspace.gallery])}
    partial = [
        p for path in listed.paths for p in path.parent.glob(f"{PARTIAL_PREFIX}*/{path.name}")
    ]
    partial += workspace.gallery.parent.glob(f"{PARTIAL_PREFIX}*/*")
    for file in _users_tables(workspace):
        if file.parent.name.startswith(PARTIAL_PREFIX):
            partial.append(file)
        elif is_gallery(file):
            found.add(file)
    for file in partial:
        with gallery_lock(file.parents[1] / file.name):  # It may be being written just now.
            shutil.rmtree(file.parent, ignore_errors=True)
    return sorted(found)


def _users_tables(workspace: Workspace) -> Iterator[Path]:
    """The Parquet files in those of the workspace's folders that are the user's own."""
    for folder, folders, names in os.walk(workspace.home):
        yield from (Path(folder, name) for name in names if name.endswith(".parquet"))
        folders[:] = [
            name for name in folders if _may_hold_galleries(Path(folder, name), workspace)
        ]


def _holds_links(file: Path) -> bool:
    with suppress(ReidError):
        return LINKS in read_header(file)
    return False


def _may_hold_galleries(folder: Path, workspace: Workspace) -> bool:
    if folder.name.startswith("."):
        return folder.name.startswith(PARTIAL_PREFIX)
    return folder not in workspace.private_folders and not Workspace(folder).params.exists()


def _remove_partial(workspace: Workspace) -> None:
    """What a killed run has left half written."""
    folders = [workspace.record, workspace.shared("champions")]
    for folder in folders + _output_folders(workspace):
        for partial in list(folder.rglob(f"{PARTIAL_PREFIX}*")):
            shutil.rmtree(partial, ignore_errors=True)


def _output_folders(workspace: Workspace) -> list[Path]:
    names = ("data", "features", "results")
    return [space.root / name for space in _spaces(workspace) for name in names]


def stored_tables(workspace: Workspace) -> list[Path]:
    """Every Parquet file that may hold a person's images, vectors or labels, but for galleries."""
    folders = [workspace.shared("champions"), Archive(workspace.study, apart=True).folder]
    folders += _output_folders(workspace)
    files = [file for folder in folders for file in folder.rglob("*.parquet")]
    files += [Archive(workspace).retired, *_cached(workspace)]
    files += filter(_holds_links, _users_tables(workspace))
    return [file for file in files if file.is_file() and columns_of(file)]


def labels_in(file: Path) -> pd.DataFrame | None:
    """The rows of a table that has both digests and labels."""
    names = [name for name in columns_of(file) if name in COLUMNS]
    if {"digest", "image_id"} <= set(names):
        return recorded(pq.read_table(file, columns=names).to_pandas(ignore_metadata=True))
    return None


def _unwanted(files: list[Path], kept: Record, history: History, keep_days: float) -> Unwanted:
    unwanted, staying = Unwanted(forgotten_images(history)), references(kept.rows)
    unwanted.due = min(kept.expiry(kept.rows, keep_days).dropna(), default=math.inf)
    distinct = {file.stat().st_ino: file for file in files}.values()
    for rows in (rows for rows in map(labels_in, distinct) if rows is not None):
        images, expiry = references(rows), kept.expiry(rows, keep_days)
        # An earlier state of the record may have images of theirs that this one never had.
        earlier = Record(rows, kept.sources, reading=kept.reading)
        forgotten = among(images, unwanted.forgotten)
        if rows.source.isin(list(kept.sources)).any():
            forgotten |= earlier.forgotten(history) & ~among(images, staying)
        expired = (expiry <= time.time()) & ~among(images, staying)
        unwanted.forgotten.update(images[forgotten].tolist())
        unwanted.expired.update(images[expired].tolist())
        unwanted.image_ids.update(rows.image_id[forgotten | expired].tolist())
    if unwanted.expired:
        log.info("erasing %d crops of deleted video, by dataset.keep_days", len(unwanted.expired))
    return unwanted


def _erase_from_gallery(path: Path, unwanted: Unwanted, record: Record, history: History) -> None:
    with gallery_lock(path):
        rows = read_gallery(path, vectors=False).rows
        theirs = among(references(rows), unwanted.images) | forgotten_rows(rows, record, history)
        if theirs.any():
            erase_copies(rows.path[theirs], path.absolute().parent / ".reid")
            write_gallery(read_gallery(path).take(~theirs.to_numpy()), path)


def _erase(workspace: Workspace, tables: list[Path], unwanted: Unwanted) -> None:
    """Tables lose the rows. What cannot be edited is deleted, and a run makes it again."""
    images, cache = pa.array(list(unwanted.images), pa.string()), set(_cached(workspace))
    decisions: dict[int, bool] = {}
    holders = []
    for file in tables:
        if (inode := file.stat().st_ino) not in decisions:
            decisions[inode] = bool(pc.any(_rows_of(file, images, unwanted)).as_py())
        if decisions[inode]:
            holders.append(file)
    for file in workspace.shown.glob("*"):
        if file.name[:REFERENCE_LENGTH] in unwanted.forgotten or unwanted.expired:
            file.unlink()
    if not holders:
        return
    _delete_results(workspace, holders, unwanted)
    # Labels go last, because they are what tells that the rest must go.
    rewritten: dict[int, Path] = {}
    inodes = {file: file.stat().st_ino for file in holders if file.exists()}
    for file in sorted(inodes, key=lambda file: "image_id" in columns_of(file)):
        if file in cache:
            file.unlink()
        elif inodes[file] in rewritten:
            link_or_copy(rewritten[inodes[file]], file)
        else:
            table = pq.read_table(file).filter(pc.invert(_rows_of(file, images, unwanted)))
            with atomic(file) as partial:  # Never in place: it may be a link into DVC's cache.
                pq.write_table(table, partial)
                restrict([partial], closed_bits([file]))
            rewritten[inodes[file]] = file


def _delete_results(workspace: Workspace, holders: list[Path], unwanted: Unwanted) -> None:
    """Reports, findings and decoded images. A report shows only images that its findings name."""
    forgotten, kept_reports = pa.array(list(unwanted.forgotten), pa.string()), set()
    for space in _spaces(workspace):
        used = [
            file for file in holders if file == space.splits or file.parent.parent == space.root
        ]
        nameless = Unwanted(set())
        asked = any(pc.any(_rows_of(file, forgotten, nameless)).as_py() for file in used)
        results = list(filter(Path.is_file, space.scores("").rglob("*")))
        if asked or any(file in holders or _names(file, unwanted) for file in results):
            space.report.unlink(missing_ok=True)
            shutil.rmtree(space.scores(""), ignore_errors=True)
        elif space.report.exists():
            kept_reports.add(space.report.stat().st_ino)
        shutil.rmtree(space.checkpoints, ignore_errors=True)
    shutil.rmtree(workspace.shared("job"), ignore_errors=True)
    folders = [workspace.home / "mlruns", *(space.model("") for space in _spaces(workspace))]
    for file in (file for folder in folders for file in folder.rglob(FILE)):
        hash_ids(file.parent)
    for file in list(_cached(workspace)):
        if file.stat().st_ino not in kept_reports and _names(file, unwanted, reports=True):
            file.unlink()


def _rows_of(file: Path, images: pa.Array, unwanted: Unwanted) -> pa.Array:
    """A mask of the table's rows, by their digests, or by their image ids where it has none."""
    names = [name for name in columns_of(file) if name in (*DIGEST_COLUMNS, "image_id")]
    table = pq.read_table(file, columns=["digest"] if "digest" in names else names)
    found = pa.repeat(False, pq.read_metadata(file).num_rows)
    for name in table.column_names:
        if "string" not in str(table[name].type):
            continue
        cells, wanted = table[name].cast(pa.string()), images
        if name == "image_id":
            wanted = pa.array(list(unwanted.image_ids), pa.string())
        else:
            cells = pc.utf8_slice_codeunits(cells, 0, REFERENCE_LENGTH)
        found = pc.or_(found, pc.is_in(cells, wanted))
    return found


def _names(file: Path, unwanted: Unwanted, reports: bool = False) -> bool:
    """Whether this is JSON that names one of the images; or, with `reports`, any report."""
    with file.open("rb") as opened:
        start = opened.read(64).lstrip()
    if not start.startswith((b"{", b"[")) or file.stat().st_size > LARGEST_TEXT:
        return reports and start.startswith(b"<!doctype html>")
    text = file.read_text("utf-8", errors="replace")
    has_plain_ids = text.startswith('{\n "format_version": 1,\n "people": [\n')
    strings = re.findall(r'"((?:[^"\\]|\\.)*)"', text)
    if has_plain_ids:
        return not unwanted.forgotten.isdisjoint(x[:REFERENCE_LENGTH] for x in strings)
    quoted = {json.dumps(name, ensure_ascii=False)[1:-1] for name in unwanted.image_ids}
    return not quoted.isdisjoint(strings)


def _spaces(workspace: Workspace) -> list[Workspace]:
    return [Workspace(workspace.home), workspace.night, workspace.study]


def _cached(workspace: Workspace) -> Iterator[Path]:
    return filter(Path.is_file, (workspace.home / ".dvc/cache/files").rglob("*"))
