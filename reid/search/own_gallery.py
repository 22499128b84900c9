"""The workspace's own gallery: the whole record, as the champion sees it.

Until there is a champion, it is on the model that was trained last. It holds no pictures, because
the record has them.
"""

import logging
import shutil
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from reid.arrays import Floats
from reid.data.features import FeatureTable, embedding_blocks
from reid.data.protocol import Protocol, Rule
from reid.errors import ReidError
from reid.models.card import CARD, ModelCard
from reid.models.embedding import embed_all
from reid.models.trained_on import FILE
from reid.record.archive import Archive
from reid.search import building
from reid.search.gallery_files import gallery_lock, save_gallery
from reid.search.people import decided
from reid.settings.schema import NETWORK
from reid.storage.files import atomic
from reid.storage.tables import among, read_header
from reid.tracking.store import Store
from reid.tracking.uris import Named, named_model, version_in, version_uri
from reid.workspace.paths import Workspace
from reid.workspace.zones import zone_of

log = logging.getLogger(__name__)


def own_gallery(workspace: Workspace, device: str) -> Path:
    """Its file, which is made or brought up to date first if need be."""
    if not is_current(workspace):
        update_gallery(workspace, device)
    return workspace.gallery


def is_current(workspace: Workspace) -> bool:
    """MLflow is slow to ask, so a registered version is taken to be the champion still."""
    if not workspace.gallery.exists():
        return False
    header, archive = read_header(workspace.gallery), Archive(workspace)
    notes, model = header["notes"], header["model"]
    if (notes["record"], notes["decided"]) != (archive.state, decided(archive.history())):
        return False
    if version_in(model["uri"]) is not None:
        return True
    latest = _latest_model(workspace)
    return latest is None or model == {"digest": ModelCard.read(latest).digest, "uri": str(latest)}


def wanted_model(workspace: Workspace) -> str | None:
    if (store := Store(workspace)).exists:
        from reid.tracking.champions import Registry

        if champion := Registry(store).champion():
            return version_uri(champion)
    latest = _latest_model(workspace)
    return str(latest) if latest else None


def update_gallery(workspace: Workspace, device: str, model: str | None = None) -> FeatureTable:
    """Only images that are new, or new to the model, are embedded."""
    archive, path = Archive(workspace), workspace.gallery
    if not archive.state or not (model := model or wanted_model(workspace)):
        raise ReidError(
            "There is no gallery here yet. In a workspace, run `dvc repro` or "
            "`reid nightly --once` first; or name one with --gallery."
        )
    with named_model(Store(workspace), model, device) as named, gallery_lock(path):
        shutil.rmtree(workspace.shown, ignore_errors=True)
        state, record = archive.state, archive.record()
        rows, files = record.current().reset_index(drop=True), archive.files()
        paths = files[~files.path.str.startswith(f"{archive.cache}/")].drop_duplicates("digest")
        path_of = paths.set_index("digest").path
        rows = rows.assign(path=rows.digest.map(path_of).astype("str").fillna(""))
        rows = building.as_given(rows.assign(subset=None, trial=0, modified=0.0), source="")
        rule: Rule = "camera" if rows.camera_id.nunique() > 1 else "track"
        rule = rule if rule == "camera" or rows.track_id.notna().any() else "self"
        origin = {"digest": named.model.card.digest, "uri": named.uri}
        vectors = _vectors(rows, named, archive, path)
        table = FeatureTable(rows, vectors, Protocol.under("custom", rule), origin)
        return save_gallery(
            replace(table, notes={"record": state, "timezone": zone_of(workspace)}),
            named,
            path,
            workspace,
        )


class GalleryFacts(TypedDict):
    """What `reid status` shows. `behind` counts the record's images that the gallery lacks."""

    model: str
    images: int
    newest: float | None
    updated: float
    behind: int


def gallery_facts(workspace: Workspace) -> GalleryFacts | None:
    if not workspace.gallery.exists():
        return None
    gallery = building.read_gallery(workspace.gallery, vectors=False)
    rows, recorded = gallery.rows, Archive(workspace).record().current()
    return {
        "model": gallery.model["uri"],
        "images": len(rows),
        "newest": None if rows.time.isna().all() else float(rows.time.max()),
        "updated": workspace.gallery.stat().st_mtime,
        "behind": int((~among(recorded.digest, rows.digest)).sum()),
    }


def pictures_of(table: FeatureTable, path: Path) -> Callable[[pd.DataFrame], list[str]] | None:
    """What `LoadedGallery` takes as `files`."""
    if "record" not in table.notes:
        return None
    return partial(_files, Workspace(path.absolute().parents[2]))


def _files(workspace: Workspace, rows: pd.DataFrame) -> list[str]:
    """An image that is only in the record gets a file when a search shows it."""
    shown = [workspace.shown / f"{digest}.jpg" for digest in rows.digest]
    files = [Path(p) if Path(p).is_file() else x for p, x in zip(rows.path, shown, strict=True)]
    if len(lacking := rows.loc[[not file.exists() for file in files]]):
        images = Archive(workspace).images()
        lacking = lacking[among(lacking.digest, images.index.digest)]
        for positions, pictures in images.read(lacking):
            for digest, picture in zip(lacking.digest.iloc[positions], pictures, strict=True):
                with atomic(workspace.shown / f"{digest}.jpg") as file:
                    file.write_bytes(picture)
    return list(map(str, files))


def _latest_model(workspace: Workspace) -> Path | None:
    home = Workspace(workspace.home.resolve())
    cards = [space.model(NETWORK) / CARD for space in (home, home.night)]
    cards = list(filter(Path.exists, cards)) or sorted(home.model("").glob(f"lomo_*/{CARD}"))
    cards = [card for card in cards if card.with_name(FILE).exists()]
    return max(cards, key=lambda card: card.stat().st_mtime_ns).parent if cards else None


def _vectors(rows: pd.DataFrame, named: Named, archive: Archive, path: Path) -> Floats:
    """The old ones go straight to their new rows, so that they are never in memory twice."""
    same_model = path.exists() and read_header(path)["model"]["digest"] == named.model.card.digest
    old = pd.read_parquet(path, columns=["digest"]).digest if same_model else rows.digest[:0]
    firsts = old.drop_duplicates()
    old_rows = np.append(firsts.index, -1)[pd.Index(firsts).get_indexer(rows.digest)]
    new = rows[old_rows < 0]
    log.info("the gallery has %d images, of which %d are to be embedded", len(rows), len(new))
    fresh = embed_all(named.model.embed, archive.images().read(new), len(new))
    if len(new) == len(rows):
        return fresh
    vectors = np.empty((len(rows), fresh.shape[1]), np.float32)
    vectors[old_rows < 0] = fresh
    for start, block in embedding_blocks(path):
        wanted = np.flatnonzero((old_rows >= start) & (old_rows < start + len(block)))
        vectors[wanted] = block[old_rows[wanted] - start]
    return vectors
