"""A gallery's groups: linking its new tracks, and the file beside it that remembers them.

That file holds only digests and groups, so it shows nobody, and linking never rewrites the gallery.
"""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd

from reid.arrays import Floats, Ints
from reid.data.features import FeatureTable, embeddings_at
from reid.errors import ReidError
from reid.linking.groups import LinkQuality, link_groups, link_quality
from reid.people.identifying import identify
from reid.record.archive import Archive
from reid.search.building import read_gallery
from reid.search.gallery_files import gallery_lock
from reid.search.people import as_decided
from reid.search.stored_groups import LINKS, store_groups, stored_groups
from reid.storage.files import atomic
from reid.storage.permissions import closed_bits, restrict
from reid.storage.spreadsheets import csv_text
from reid.storage.tables import read_header, write_frame
from reid.workspace.paths import Workspace


@dataclass(frozen=True)
class Links:
    """`rows` are the gallery's, with a column `group`. `quality` needs labelled people."""

    rows: pd.DataFrame
    quality: LinkQuality | None


def link_gallery(workspace: Workspace, path: Path, scored: bool = True) -> Links:
    read_header(path)
    with gallery_lock(path):
        table, different = _as_reviewed(workspace, read_gallery(path, vectors=False))
        rows = table.rows
        # Forgotten people may have left `rows`, and still have their vectors in the file.
        positions = rows.position.to_numpy()
        vectors = partial(_vectors, path, positions)
        groups = link_groups(rows, vectors, stored_groups(path, rows), different)
        store_groups(path, rows, groups)
        quality = link_quality(rows, vectors) if scored else None
    return Links(rows.drop(columns="position").assign(group=groups), quality)


def write_links(rows: pd.DataFrame, output: Path, gallery: Path) -> None:
    """As CSV or as Parquet, by its suffix, and no more readable than the gallery."""
    with atomic(output) as file:
        if output.suffix.lower() == ".csv":
            file.write_text(csv_text(rows), "utf-8")
        else:
            write_frame(file, rows, {LINKS: True})
        restrict([file], closed_bits([gallery]))


def require_links_file(output: Path) -> None:
    if output.suffix.lower() not in (".parquet", ".csv"):
        raise ReidError(f"{output} needs a name that ends in .parquet or .csv.")
    if output.suffix.lower() == ".parquet" and output.exists() and LINKS not in read_header(output):
        raise ReidError(f"{output} is not a table of links, so it is not overwritten.")


def _as_reviewed(workspace: Workspace, table: FeatureTable) -> tuple[FeatureTable, list[list[str]]]:
    """With today's people, and the pairs of images that a reviewer has told apart."""
    table.rows["position"] = range(len(table))
    archive = Archive(workspace)
    if not (history := archive.history()).decisions:
        return table, []
    table = as_decided(table, archive.record(), history)
    return table, identify(table.rows.assign(subset=None), history).different


def _vectors(path: Path, positions: Ints, chosen: Ints) -> Floats:
    return embeddings_at(path, positions[chosen])
