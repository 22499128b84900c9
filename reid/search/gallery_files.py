"""Gallery files over time: embedding into one, moving it to another model, and opening it."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock

from reid.data.features import FeatureTable, Notes
from reid.data.listing import erase_copies, stamps_of
from reid.data.protocol import Rule
from reid.data.sources.archives import absolute_source, location_of
from reid.data.sources.video.folder import cut_folders
from reid.data.sources.video.layouts import is_video_layout, may_be_video
from reid.errors import ReidError
from reid.models.card import CARD, ModelCard
from reid.models.embedding import Model
from reid.record.archive import Archive, home_dataset
from reid.record.gallery_sources import SourceImages, recorded_images, source_images
from reid.search import building
from reid.search.expiry import expired
from reid.search.people import as_decided, decided, forgotten_rows, with_people
from reid.search.sidecar import open_sidecar, write_sidecar
from reid.search.stored_groups import groups_file, stored_groups
from reid.settings.dataset import DatasetSettings
from reid.storage.digests import digest_of
from reid.storage.permissions import PRIVATE, restrict
from reid.storage.tables import among, read_header
from reid.tracking.store import Store
from reid.tracking.uris import CHAMPION, Named, named_model, require_model, warn_if_rolled_back
from reid.workspace.galleries import is_gallery, list_gallery
from reid.workspace.paths import Workspace
from reid.workspace.zones import zone_of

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
    timezone: str | None,
    device: str,
) -> FeatureTable:
    if output.exists() and "model" not in read_header(output):
        raise ReidError(f"{output} is not a feature table of ours, so it is not overwritten.")
    if keep_days is not None and not keep_days > 0:
        raise ReidError("A gallery must keep its images for more than 0 days.")
    if not output.exists():
        require_model(Store(workspace), model or CHAMPION)
    source = absolute_source(source)
    recorded = may_be_video(layout) and _take_in_own_videos(workspace, source)
    # The lock comes first, because a server may be moving the gallery to another model.
    with gallery_lock(output):
        header = read_header(output) if output.exists() else {}
        _require_not_own(header.get("notes", {}))
        old = building.read_gallery(output) if extend and header else None
        notes = old.notes.copy() if old is not None else Notes()
        if keep_days := keep_days or header.get("notes", {}).get("keep_days"):
            notes["keep_days"] = keep_days
        earlier_zone = None if old is None else notes.get("timezone", "UTC")
        zone = notes["timezone"] = zone_of(workspace, timezone or earlier_zone)
        origin: Any = old.model if old is not None else {"uri": CHAMPION, "digest": None}
        with named_model(
            Store(workspace), model or origin["uri"], device, origin["digest"]
        ) as named:
            layouts = notes.get("layouts", {})
            # Part of a folder is read with the rest of it, since the layout starts at the top.
            source = next((known for known in layouts if source.startswith(f"{known}/")), source)
            cache = source_cache(output, source)
            try:
                if recorded:
                    found = recorded_images(Archive(workspace), source, cache)
                else:
                    found = _images_of(source, cache, old, layout or layouts.get(source), zone)
            finally:
                restrict([cache], PRIVATE)
            notes["layouts"] = layouts | {source: found.layout}
            rows = building.as_given(found.rows, source)
            if old is None:
                rows = _still_wanted(rows, workspace, cache, keep_days)
                if header and not force:
                    building.require_no_loss(output, rows, keep_days)
                table = building.embed_rows(rows, found.protocol, named.model, named.uri)
            else:
                old = _unexpired(replace(old, notes=notes))
                rows = pd.concat([rows, _of_deleted_videos(old, source, found)], ignore_index=True)
                rows = _still_wanted(rows, workspace, cache, keep_days)
                table = building.extended(old, rows, source, named.model, force)
            table = save_gallery(replace(table, notes=notes), named, output, workspace)
            _drop_unused_crops(output, cache, found)
            return table


def reembed_gallery(workspace: Workspace, path: Path, model: str, device: str) -> FeatureTable:
    """Images whose files are gone are named, and leave the gallery."""
    _require_not_own(read_header(path).get("notes", {}))
    with gallery_lock(path):
        old = _unexpired(building.read_gallery(path, vectors=False))
        rows = old.rows[building.still_there(old.rows)]
        with named_model(Store(workspace), model, device) as named:
            table = building.embed_rows(rows, old.protocol, named.model, named.uri)
            return save_gallery(replace(table, notes=old.notes), named, path, workspace)


def open_gallery(workspace: Workspace, path: Path) -> FeatureTable:
    """With its groups, and with what the reviewers have decided since it was written."""
    table, archive = building.read_gallery(path), Archive(workspace)
    if groups_file(path).exists():
        table = replace(table, rows=table.rows.assign(group=stored_groups(path, table.rows)))
    if not any(map(Path.exists, workspace.decision_logs)):
        return table
    history = archive.history()
    if not history.decisions or table.notes.get("decided") == decided(history):
        return table
    return as_decided(table, archive.record(), history)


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
    with named_model(store, model or uri, device, digest) as named:
        return named.model


def source_cache(gallery: Path, source: str) -> Path:
    """Where an archive is unpacked, or a video's crops are kept, for this gallery."""
    return gallery.absolute().parent / building.CACHE / digest_of(source)[:16]


def gallery_lock(path: Path) -> FileLock:
    """`reid serve` may be moving a gallery to a new champion while a command adds to it."""
    return FileLock(path.parent / ".reid" / f"{path.name}.lock")


def save_gallery(
    table: FeatureTable, named: Named, path: Path, workspace: Workspace
) -> FeatureTable:
    """With who is who, and whom the model has trained on. Hold the gallery's lock."""
    in_workspace = workspace.params.exists() or Store(workspace).database.exists()
    if in_workspace and path != workspace.gallery:
        list_gallery(workspace, path)  # First, so that what a kill leaves of it can be found.
    archive = Archive(workspace)
    history = archive.history()
    table = with_people(_unexpired(table), archive.record(), history)
    seen = named.seen.through(history.lineage)
    rows = building.with_subsets(table.rows, seen, table.protocol.dataset)
    protocol = table.protocol
    if (
        rows.person_id.ne(rows.given_person)[rows.person_id.notna()].any()
        and protocol.rule == "self"
    ):
        rule: Rule = "camera" if rows.camera_id.nunique() > 1 else "track"  # Reviewed tracks.
        protocol = replace(protocol, name=f"cross-{rule}", rule=rule)
    table = building.write_gallery(replace(table, rows=rows, protocol=protocol), path)
    write_sidecar(path, named.place)
    return table


def _require_not_own(notes: Notes) -> None:
    if "record" in notes:
        raise ReidError("That is the workspace's own gallery, which follows the champion.")


def _take_in_own_videos(workspace: Workspace, source: str) -> bool:
    """Whether these are the workspace's own videos, which are not cropped a second time."""
    if not workspace.params.exists() or not Path(source).is_dir():
        return False
    dataset = home_dataset(workspace)
    layouts = dict(zip(dataset.locations, dataset.settings.layouts, strict=True))
    if not may_be_video(layout := layouts.get(location_of(source), "")):
        return False
    if not is_video_layout(layout) and not Archive(workspace).record().cuts:
        return False
    Archive(workspace).take_in(dataset).require_usable()
    return True


def _images_of(
    source: str, cache: Path, old: FeatureTable | None, layout: str | None, zone: str
) -> SourceImages:
    if old is None:
        return source_images(source, cache, {}, layout, zone)
    layouts = old.notes.get("layouts", {}).values()
    usual = next((text for text in layouts if text and "{person" in text), None)
    return source_images(source, cache, stamps_of(old.rows), layout, zone, usual)


def _of_deleted_videos(old: FeatureTable, source: str, found: SourceImages) -> pd.DataFrame:
    """A recorder deletes old video, whose crops stay for as long as the gallery keeps any."""
    rows = old.rows[(old.rows.source == source) & old.rows.cut.notna()]
    renamed = rows.video[among(rows.digest, found.rows.digest)]
    rows = rows[~among(rows.video, found.videos) & ~among(rows.video, renamed)]
    names = rows.image_id.mask(among(rows.image_id, found.rows.image_id), rows.path)
    rows = rows.assign(image_id=names, person_id=rows.given_person, track_id=rows.given_track)
    return rows[~expired(rows, old.notes.get("keep_days") or DatasetSettings().keep_days)]


def _drop_unused_crops(gallery: Path, cache: Path, found: SourceImages) -> None:
    """Those that neither the source nor any of the galleries that share this cache still has."""
    crops = [*cache.glob("record/*"), *cut_folders(cache)]
    used = set(found.rows.path.tolist())
    for path in filter(is_gallery, {gallery, *gallery.parent.glob("*.parquet")} if crops else ()):
        used.update(building.read_gallery(path, vectors=False).rows.path.tolist())
    used |= {path.rsplit("/", 2)[0] for path in used}
    for unused in (path for path in crops if str(path) not in used):
        if unused.is_file():
            unused.unlink()
        elif found.videos.isdisjoint(path.name for path in unused.iterdir()):
            shutil.rmtree(unused)


def _still_wanted(
    rows: pd.DataFrame, workspace: Workspace, cache: Path, keep_days: float | None
) -> pd.DataFrame:
    archive = Archive(workspace)
    history = archive.history()
    history = replace(history, lineage=history.lineage.following(rows[:0], rows))
    if (forgotten := forgotten_rows(rows, archive.record(), history)).any():
        log.info("leaving out %d images of people whom `reid forget` removed", forgotten.sum())
        erase_copies(rows.path[forgotten], cache)
    rows = rows[~forgotten]
    if keep_days and (old := expired(rows, keep_days)).any():
        log.info("leaving out %d images that are over %g days old", old.sum(), keep_days)
        rows = rows[~old]
    return rows


def _unexpired(table: FeatureTable) -> FeatureTable:
    days = table.notes.get("keep_days")
    return table.take(~expired(table.rows, days).to_numpy()) if days else table
