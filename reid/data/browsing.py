"""The images to embed from any source, with whatever labels its layout gives."""

import logging
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from reid.data.datasets import open_dataset, recognise
from reid.data.datasets.custom.grouping import grouped
from reid.data.datasets.market1501 import JUNK
from reid.data.intake import reading_text
from reid.data.listing import (
    Contents,
    Listing,
    modification_times,
    name_all,
    read_entries,
    read_from_disk,
)
from reid.data.protocol import Protocol
from reid.data.sources.archives import locate
from reid.data.sources.market_names import scan_folders
from reid.data.sources.scanning import scan_source
from reid.data.splits import TEST
from reid.errors import ReidError
from reid.settings.dataset import DatasetSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Browsed:
    """The readable images, each with its absolute `path`, and the rule by which they are scored."""

    rows: pd.DataFrame
    protocol: Protocol
    layout: str | None


def browse(
    source: str, cache: Path, known: Container[str], layout: str | None, usual: str | None = None
) -> Browsed:
    """Without a `layout`, the `usual` one is taken if it fits."""
    root = locate(source, cache, keep_earlier=True).resolve()
    name = "custom" if layout else recognise(root)
    if name == "custom":
        listing = _own(root, cache, layout, usual)
    else:
        listing = _benchmark(name, root, cache)
    rows, unreadable = read_entries(listing.entries + listing.misfits, known)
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
        log.info("%s", reading_text(listing.layout, rows, listing.ignored))
    rule = "self"
    if rows.person_id.notna().any():
        rows, rule = grouped(Contents(rows, read_from_disk))
    rows = rows.assign(path=rows.path.map(lambda path: str(path.absolute())), trial=0)
    rows = rows.assign(modified=modification_times(rows.path))
    return Browsed(rows, Protocol(name, f"cross-{rule}", rule), str(listing.layout or "") or None)


def _own(root: Path, cache: Path, layout: str | None, usual: str | None) -> Listing:
    if usual and not layout and root.is_dir():
        listing = scan_source(root, cache, usual)
        if len(listing.entries) > len(listing.misfits):
            return listing
    return scan_source(root, cache, layout)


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
