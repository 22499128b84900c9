"""Making and extending a gallery: a feature table that knows its images' files and its model.

Its rows have the `source` that they came from, and the `given_subset`, `given_person` and
`given_track` that the source gave them. Its notes hold each source's layout, the calibration of its
verdicts, and perhaps its `keep_days`.
"""

import glob
import hashlib
import logging
import re
import shutil
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Final

import numpy as np
import pandas as pd

from reid.data.features import FeatureTable
from reid.data.listing import modification_times, typed
from reid.data.protocol import Protocol
from reid.data.sources.archives import is_archive, location_of
from reid.errors import ReidError
from reid.evaluation.calibration import Calibration
from reid.models.embedding import Model, embed_all
from reid.models.trained_on import TrainedOn
from reid.search.expiry import expired
from reid.search.index import remove_index
from reid.storage.digests import file_digest
from reid.storage.files import PARTIAL_PREFIX, atomic
from reid.storage.permissions import closed_bits, restrict
from reid.storage.tables import among

log = logging.getLogger(__name__)
# A source may lose this share of its images, or so few, without a question.
MOST_LOST, FEW_LOST = 0.2, 10
CACHE = ".reid/embedded"
CALIBRATION: Final = "track_calibration"


def embed_rows(rows: pd.DataFrame, protocol: Protocol, model: Model, uri: str) -> FeatureTable:
    vectors = embed_all(model.embed, _files(rows), len(rows))
    origin = {"digest": model.card.digest, "uri": uri}
    return FeatureTable(rows.reset_index(drop=True), vectors, protocol, origin)


def as_given(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    given = {"given_person": rows.person_id, "given_track": rows.track_id}
    subset = rows.subset.astype("str").fillna("gallery")
    return rows.assign(source=source, given_subset=subset, **given)


def extended(
    gallery: FeatureTable, rows: pd.DataFrame, source: str, model: Model, force: bool = False
) -> FeatureTable:
    """The gallery with `rows` as the present content of `source`. Only new bytes are embedded."""
    require_same_model(gallery, model)
    replaced = _replaced(gallery.rows, rows, source)
    if not force:
        _require_few_lost(gallery.rows[replaced], rows, source)
    _tell_changes(gallery.rows[replaced], rows)
    kept = gallery.take(~replaced.to_numpy())
    rows = rows.assign(
        image_id=rows.image_id.mask(among(rows.image_id, kept.rows.image_id), rows.path)
    )
    position = {digest: number for number, digest in enumerate(gallery.rows.digest)}
    old = among(rows.digest, position)
    reused = gallery.embeddings[np.array([position[d] for d in rows.digest[old]], np.int64)]
    parts = [kept, replace(gallery, rows=rows[old], embeddings=reused)]
    if not old.all():
        parts.append(embed_rows(rows[~old], gallery.protocol, model, gallery.model["uri"]))
    return FeatureTable.concat(parts)


def _replaced(old: pd.DataFrame, new: pd.DataFrame, source: str) -> "pd.Series[bool]":
    """A folder or a manifest is followed. An archive only adds: a new one may take its name."""
    again = among(old.digest, new.digest)
    own = old.source == source
    if is_archive(source):
        own &= again
    moved = among(old.path, [path for path in old.path[again] if not Path(path).exists()])
    inside = old.path.str.startswith(f"{source}/")
    return own | inside | among(old.path, new.path) | moved


def _require_few_lost(old: pd.DataFrame, new: pd.DataFrame, source: str) -> None:
    """Files may be missing for a moment, while they are copied or a disk is away."""
    old = old[old.cut.isna()]
    lost = int((~among(old.digest, new.digest) & ~among(old.path, new.path)).sum())
    if lost > max(MOST_LOST * len(old), FEW_LOST):
        raise ReidError(
            f"{lost} of the gallery's {len(old)} images of {source} are gone from it. If that is "
            "meant, add --force."
        )


def _tell_changes(old: pd.DataFrame, new: pd.DataFrame) -> None:
    gone = old[~among(old.digest, new.digest)]
    known = new[among(new.digest, old.digest)]
    before = set(zip(old.digest, old.path, old.given_person.fillna(""), strict=True))
    after = set(zip(known.digest, known.path, known.person_id.fillna(""), strict=True))
    example = f", such as {gone.image_id.iloc[0]}" if len(gone) else ""
    counts = len(new) - len(known), len(after - before), len(gone), example
    log.info("%d images added, %d moved or renamed, and %d removed%s", *counts)


def with_subsets(rows: pd.DataFrame, seen: TrainedOn, dataset: str) -> pd.DataFrame:
    """People the model has trained on are marked `train`: they can be found, but are not scored."""
    known = pd.Series(False, rows.index)
    for source, part in rows.groupby("source"):
        known[part.index] = seen.knows(part, dataset, [location_of(str(source))] if source else [])
    if people := rows.person_id[known].nunique():
        log.info("the model has trained on %d of these people: they are found, not scored", people)
    return rows.assign(subset=rows.given_subset.mask(known, "train"))


def queries_left_out(rows: pd.DataFrame) -> int:
    """How many more queries there would be, had the model not trained on their people."""
    if "given_subset" not in rows:
        return 0
    asked = rows.given_subset == "query"
    asked = asked if asked.any() else rows.given_subset != "train"
    return int((asked & (rows.subset == "train")).sum())


def searchable(gallery: FeatureTable) -> FeatureTable:
    return gallery.take((gallery.rows.given_subset != "query").to_numpy())


def calibration_of(gallery: FeatureTable) -> Calibration:
    if CALIBRATION in gallery.notes:
        return Calibration(**gallery.notes[CALIBRATION])
    return Calibration.of(searchable(gallery))


def without_calibration(gallery: FeatureTable) -> FeatureTable:
    notes = gallery.notes.copy()
    notes.pop(CALIBRATION, None)
    notes.pop("calibration", None)
    return replace(gallery, notes=notes)


def write_gallery(gallery: FeatureTable, path: Path) -> FeatureTable:
    """Calibrated for what it now holds, and no more readable than its images. Hold its lock."""
    gallery = without_calibration(gallery)
    notes = gallery.notes | {CALIBRATION: asdict(calibration_of(gallery))}
    gallery = replace(gallery, notes=notes)
    for stranded in path.parent.glob(f"{PARTIAL_PREFIX}*/{glob.escape(path.name)}"):
        shutil.rmtree(stranded.parent)
    # The own gallery lies in a folder that is closed like its source.
    shown = [] if "record" in notes else [*gallery.rows.path.tolist(), *notes.get("layouts", {})]
    with atomic(path) as partial:
        gallery.write(partial)
        restrict([partial], closed_bits(shown))
    remove_index(path)  # It holds the vectors of rows that may be gone now.
    return gallery


def require_no_loss(path: Path, rows: pd.DataFrame, keep_days: float | None) -> None:
    old = upgraded(FeatureTable.read(path, vectors=False)).rows
    old = old[~expired(old, keep_days)] if keep_days and "modified" in old else old
    if lost := int((~among(old.digest, rows.digest)).sum()):
        raise ReidError(
            f"{path} holds {lost} images that this source does not. Add to it with --extend, or "
            "replace it with --force."
        )


def require_same_model(gallery: FeatureTable, model: Model) -> None:
    if gallery.model["digest"] != model.card.digest:
        raise ReidError(
            f"The gallery was embedded by another model: what was {gallery.model['uri']} at the "
            "time. Vectors of two models cannot be compared. Move the gallery to a model with "
            "`reid reembed GALLERY --model MODEL`."
        )


def read_gallery(path: Path, vectors: bool = True) -> FeatureTable:
    gallery = FeatureTable.read(path, vectors)
    if "uri" not in gallery.model or "path" not in gallery.rows:
        raise ReidError(f"{path} does not record its model and files. Make it with `reid embed`.")
    gallery, cache = upgraded(gallery), path.absolute().parent / CACHE
    paths = gallery.rows.path
    if cache.is_dir():  # Its cut and unpacked images have moved with it, or been copied.
        inside = paths.str.extract(f"/{re.escape(CACHE)}/(.*)")[0]
        paths = (f"{cache}/" + inside.astype("str")).fillna(paths)
    return replace(gallery, rows=gallery.rows.assign(path=paths))


def upgraded(table: FeatureTable) -> FeatureTable:
    """With the columns that the galleries of earlier releases lack."""
    if "uri" not in table.model or "given_person" in table.rows:
        return table
    rows = typed(table.rows)
    if "modified" not in rows:
        rows = rows.assign(modified=modification_times(rows.path))
    if "given_subset" not in rows:
        rows = rows.assign(source="", given_subset=rows.subset.replace("train", "gallery"))
    cut = rows.path.str.extract(f"/{re.escape(CACHE)}/.*/videos/[^/]+/([^/]+)/")[0].astype("str")
    rows = rows.assign(given_person=rows.person_id, given_track=rows.track_id, size=0, mtime_ns=0)
    return replace(table, rows=rows.assign(cut=cut, box=pd.Series(dtype="str")))


def still_there(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Whether each row's file is the one that was embedded. The others are named."""

    def is_same(path: Path, digest: str) -> bool:
        return path.is_file() and file_digest(path) == digest

    there = pd.Series(list(map(is_same, map(Path, rows.path), rows.digest)), rows.index, bool)
    if len(rows) and not there.any():
        raise ReidError(f"All the gallery's files are gone, such as {rows.path.iloc[0]}.")
    for folder, lost in rows.path[~there].groupby(rows.source):
        where = f" of {folder}" if folder else ""
        log.warning(
            "%d images%s are gone, and leave the gallery, such as %s",
            len(lost),
            where,
            lost.iloc[0],
        )
    return there


def _files(rows: pd.DataFrame) -> Iterator[tuple[list[int], list[bytes]]]:
    for position, (path, digest) in enumerate(zip(rows.path, rows.digest, strict=True)):
        data = Path(path).read_bytes() if Path(path).is_file() else b""
        if hashlib.sha256(data).hexdigest() != digest:
            raise ReidError(
                f"{path} is gone or has changed. Run `reid embed --extend` on its source first."
            )
        yield [position], [data]
