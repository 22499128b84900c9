"""Gallery files over time: embedding into one, moving it to another model, and opening it."""

import logging
from dataclasses import replace
from pathlib import Path

import pandas as pd
from filelock import FileLock

from reid.data.decisions import is_forgotten, read_decisions
from reid.data.features import FeatureTable
from reid.data.sources.archives import absolute_source, place_of
from reid.errors import ReidError
from reid.models.card import CARD, ModelCard
from reid.models.embedding import Model
from reid.search import building
from reid.search.expiry import expired
from reid.search.sidecar import open_sidecar, write_sidecar
from reid.storage.digests import digest_of
from reid.storage.files import write_json
from reid.storage.permissions import PRIVATE, restrict
from reid.storage.tables import read_header
from reid.tracking.store import Store
from reid.tracking.uris import CHAMPION, Named, named_model, warn_if_rolled_back
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def embed_source(
    workspace: Workspace,
    source: str,
    output: Path,
    model: str | None,
    *,
    extend: bool,
    force: bool,
    layout: str | None,
    keep_days: float | None,
    device: str,
) -> FeatureTable:
    from reid.data.browsing import browse

    if output.exists() and "model" not in read_header(output):
        raise ReidError(f"{output} is not a feature table of ours, so it is not overwritten.")
    if keep_days is not None and not keep_days > 0:
        raise ReidError("A gallery must keep its images for more than 0 days.")
    header = read_header(output) if extend and output.exists() else {}
    model = model or header.get("model", {}).get("uri", CHAMPION)
    with named_model(Store(workspace), model, device) as named, gallery_lock(output):
        old = building.read_gallery(output) if header else None
        notes = dict(old.notes) if old else {}
        layouts, source = notes.get("layouts", {}), absolute_source(source)
        # Part of a folder is read with the rest of it, since the layout starts at the top.
        source = next((known for known in layouts if source.startswith(f"{known}/")), source)
        usual = next((text for text in layouts.values() if text and "{person" in text), None)
        cache = source_cache(output, source)
        try:
            known = set(old.rows.digest) if old else ()
            found = browse(source, cache, known, layout or layouts.get(source), usual)
        finally:
            restrict([cache], PRIVATE)
        notes["layouts"] = layouts | {source: found.layout}
        if keep_days:
            notes["keep_days"] = keep_days
        rows = found.rows.assign(source=source, given_subset=found.rows.subset.fillna("gallery"))
        rows = _still_wanted(rows, workspace, source, notes.get("keep_days"))
        if old:
            table = building.extended(old, rows, source, named.model)
        else:
            if output.exists() and not force:
                building.require_no_loss(output, rows)
            table = building.embed_rows(rows, found.protocol, named.model, named.uri)
        return _save(replace(table, notes=notes), named, output, workspace)


def reembed_gallery(workspace: Workspace, path: Path, model: str, device: str) -> FeatureTable:
    read_header(path)
    with named_model(Store(workspace), model, device) as named, gallery_lock(path):
        old = _unexpired(building.read_gallery(path))
        table = building.embed_rows(old.rows, old.protocol, named.model, named.uri)
        return _save(replace(table, notes=old.notes), named, path, workspace)


def expire_gallery(path: Path, keep_days: float) -> tuple[int, int]:
    """Drop the older rows, now and whenever it is written. Returns how many went, and are left."""
    if not keep_days > 0:
        raise ReidError("A gallery must keep its images for more than 0 days.")
    read_header(path)
    with gallery_lock(path):
        old = building.read_gallery(path)
        new = _unexpired(replace(old, notes=old.notes | {"keep_days": keep_days}))
        building.write_gallery(new, path)
    return len(old) - len(new), len(new)


def model_of(
    workspace: Workspace, path: Path, table: FeatureTable, model: str | None, device: str
) -> Model:
    """The model that embedded the gallery, or the one at `model` if that has moved."""
    store, uri, digest = Store(workspace), table.model["uri"], table.model["digest"]
    if model is None:
        warn_if_rolled_back(store, uri)
        retrained = Path(uri, CARD).exists() and ModelCard.read(Path(uri)).digest != digest
        if device in ("auto", "cpu") and not retrained and (quick := open_sidecar(path, digest)):
            return quick
    with named_model(store, model or uri, device) as named:
        return named.model


def source_cache(gallery: Path, source: str) -> Path:
    """Where an archive is unpacked, or a video's crops are kept, for this gallery."""
    return gallery.absolute().parent / ".reid/embedded" / digest_of(source)[:16]


def gallery_lock(path: Path) -> FileLock:
    """`reid serve` may be moving a gallery to a new champion while a command adds to it."""
    return FileLock(path.parent / ".reid" / f"{path.name}.lock")


def _still_wanted(
    rows: pd.DataFrame, workspace: Workspace, source: str, keep_days: float | None
) -> pd.DataFrame:
    forgotten = is_forgotten(rows, read_decisions(workspace.decision_logs), [place_of(source)])
    if forgotten.any():
        log.info("leaving out %d images of people whom `reid forget` removed", forgotten.sum())
    rows = rows[~forgotten]
    if keep_days and (old := expired(rows, keep_days)).any():
        log.info("leaving out %d images that are over %g days old", old.sum(), keep_days)
        rows = rows[~old]
    return rows


def _unexpired(table: FeatureTable) -> FeatureTable:
    days = table.notes.get("keep_days")
    return table.take(~expired(table.rows, days).to_numpy()) if days else table


def _save(table: FeatureTable, named: Named, path: Path, workspace: Workspace) -> FeatureTable:
    table = _unexpired(table)
    rows = building.with_subsets(table.rows, named.seen, table.protocol.dataset)
    table = building.write_gallery(replace(table, rows=rows), path)
    write_sidecar(path, named.place)
    if workspace.params.exists() or Store(workspace).database.exists():
        known = {*workspace.galleries(), path.resolve()}
        write_json(workspace.shared("galleries.json"), sorted(map(str, known)))
    return table
