"""The images to embed from any source, with whatever labels its layout gives."""

import logging
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from reid.data.datasets import open_dataset, recognise
from reid.data.datasets.custom.grouping import grouped
from reid.data.datasets.market1501 import JUNK
from reid.data.listing import (
    Contents,
    Listing,
    Stamps,
    is_erased,
    name_all,
    read_entries,
    read_from_disk,
)
from reid.data.protocol import Protocol, Rule
from reid.data.sources.archives import locate, location_of
from reid.data.sources.market_names import scan_folders
from reid.data.sources.scanning import scan_source
from reid.data.sources.video.folder import ReadOptions
from reid.data.sources.video.layouts import VIDEO
from reid.data.splits import TEST
from reid.errors import ReidError
from reid.record.archive import Archive
from reid.record.intake import reading_text
from reid.settings.dataset import DatasetSettings
from reid.storage.files import atomic

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SourceImages:
    """The readable images, each with its absolute `path`, and the rule by which they are scored.

    `videos` are the names of those that the source has now.
    """

    rows: pd.DataFrame
    protocol: Protocol
    layout: str | None
    videos: frozenset[str] = frozenset()


def source_images(
    source: str,
    cache: Path,
    stamps: Stamps,
    layout: str | None,
    zone: str,
    usual: str | None = None,
) -> SourceImages:
    """Without a `layout`, the `usual` one is taken if it fits."""
    root = locate(source, cache, keep_earlier=True).resolve()
    name = "custom" if layout else recognise(root)
    if name == "custom":
        listing = _own(root, cache, layout, usual, ReadOptions(timezone=zone))
    else:
        listing = _benchmark(name, root, cache)
    known = {digest for *_, digest in stamps.values()}
    rows, unreadable = read_entries(listing.entries + listing.misfits, stamps, known)
    problems = listing.problems + unreadable
    if rows.empty or any(p.kind == "fatal" or name != "custom" for p in problems):
        raise ReidError(
            f"The images of {source} cannot be embedded:{name_all(problems) or ' none found'}"
        )
    if problems:
        log.warning("set aside:%s", name_all(problems))
    if listing.misfits:
        log.warning("embedded without labels:%s", name_all(listing.misfit_problems()))
    if listing.layout:
        log.info("%s", reading_text(listing, rows, zone))
    rule: Rule = "self"
    if rows.person_id.notna().any():
        rows, rule = grouped(Contents(rows, read_from_disk))
    rows = rows.assign(path=rows.path.map(lambda path: str(path.absolute())), trial=0)
    rows = rows.assign(modified=rows.mtime_ns / 1e9)
    videos = frozenset(recording.name for recording in listing.recordings.values())
    protocol = Protocol.under(name, rule)
    return SourceImages(rows, protocol, str(listing.layout or "") or None, videos)


def recorded_images(archive: Archive, source: str, cache: Path) -> SourceImages:
    """The crops that the workspace has of one of its sources of video, as files in `cache`."""
    record = archive.record()
    rows = record.rows[
        record.rows.source == record.name_at(location_of(source), record.rows.digest[:0])
    ]
    paths = [cache / "record" / f"{digest[:24]}.jpg" for digest in rows.digest]
    lacking = [n for n, path in enumerate(paths) if not path.exists() or is_erased(path)]
    for positions, files in archive.images().read(rows.iloc[lacking]):
        for position, file in zip(positions, files, strict=True):
            with atomic(paths[lacking[position]]) as partial:
                partial.write_bytes(file)
    modified = rows.cut.map({name: cut.modified for name, cut in record.cuts.items()})
    rows = rows.assign(path=list(map(str, paths)), trial=0, modified=modified, size=0, mtime_ns=0)
    protocol = Protocol("custom", "cross-self", "self")
    return SourceImages(rows.reset_index(drop=True), protocol, VIDEO, frozenset(rows.video))


def _own(
    root: Path, cache: Path, layout: str | None, usual: str | None, options: ReadOptions
) -> Listing:
    if usual and not layout and root.is_dir():
        listing = scan_source(root, cache, usual, options)
        if len(listing.entries) > len(listing.misfits):
            return listing
    return scan_source(root, cache, layout, options)


def _benchmark(name: str, root: Path, cache: Path) -> Listing:
    """A benchmark's queries and gallery, or everyone in one that has two cameras."""
    dataset = open_dataset(DatasetSettings(name=name))
    log.info("%s: %s", dataset.title, dataset.terms)
    if name == "market1501":
        listing = scan_folders(root, dataset.title, dataset.landmarks)
        listing.entries = [entry for entry in listing.entries if entry.person_id != JUNK]
        return listing
    listing = dataset.scan(root, cache)
    listing.entries = [entry for entry in listing.entries if entry.subset in TEST] or [
        entry._replace(subset="query" if entry.camera_id == "cam_b" else "gallery")
        for entry in listing.entries
    ]
    return listing
