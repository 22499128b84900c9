"""The images to embed from any source, with whatever labels its layout gives."""

import logging
from collections.abc import Container
from pathlib import Path

import pandas as pd

from reid.data.custom.grouping import grouped
from reid.data.custom.layouts import UnlabelledError, find_manifest, scan_source
from reid.data.datasets.market1501 import JUNK
from reid.data.images import SUFFIXES
from reid.data.intake import open_dataset, recognise
from reid.data.listing import Contents, Entry, Listing, name_all, read_entries
from reid.data.market_layout import scan_folders
from reid.data.settings import DatasetSettings
from reid.data.sources import files_under, images_among, locate
from reid.errors import ReidError
from reid.protocol import Protocol

log = logging.getLogger(__name__)


def browse(source: str, cache: Path, known: Container[str] = ()) -> tuple[pd.DataFrame, Protocol]:
    """The readable images, each with its absolute `path`, and the rule by which they are scored."""
    root = locate(source, cache).resolve()
    name = recognise(root)
    listing = _own(root) if name == "custom" else _benchmark(name, root, cache)
    rows, unreadable = read_entries(listing.entries, known)
    problems = listing.problems + unreadable
    if rows.empty or any(p.kind == "fatal" or name != "custom" for p in problems):
        raise ReidError(
            f"The images of {source} cannot be embedded:{name_all(problems) or ' none found'}"
        )
    if problems:
        log.warning("set aside:%s", name_all(problems))
    rule = "self"
    if rows.person_id.notna().any():
        rows, rule = grouped(Contents.on_disk(rows, []))
    return rows.assign(path=rows.path.map(str), trial=0), Protocol(name, f"cross-{rule}", rule)


def _own(root: Path) -> Listing:
    if root.suffix.lower() in SUFFIXES and root.is_file():
        return Listing([Entry(root, root.name)])
    files = files_under(root) if root.is_dir() else []
    if root.is_file() or find_manifest(root, files):
        return scan_source(root)
    try:
        labelled = {entry.path: entry for entry in scan_source(root).entries}
    except UnlabelledError:
        labelled = {}
    unlabelled = {root / file: Entry(root / file, str(file)) for file in images_among(files)}
    return Listing(list((unlabelled | labelled).values()))


def _benchmark(name: str, root: Path, cache: Path) -> Listing:
    """Market-1501's queries and gallery, or everyone in a two-camera benchmark."""
    dataset = open_dataset(DatasetSettings(name=name))
    log.info("%s: %s", dataset.title, dataset.terms)
    if name == "market1501":
        listing = scan_folders(root, dataset.title, dataset.marks)
        listing.entries = [entry for entry in listing.entries if entry.person_id != JUNK]
        return listing
    listing = dataset.scan(root, cache)
    listing.entries = [
        entry._replace(subset="query" if entry.camera_id == "cam_b" else "gallery")
        for entry in listing.entries
    ]
    return listing
