"""Making and extending a gallery: a feature table that knows its images' files and its model.

Its rows have the `source` that they came from, and the `given_subset` that the source gave them.
Its notes hold each source's layout, the calibration of its verdicts, and perhaps its `keep_days`.
"""

import hashlib
import logging
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from reid.data.features import FeatureTable
from reid.data.listing import modification_times, typed
from reid.data.protocol import Protocol
from reid.data.sources.archives import is_archive, place_of
from reid.errors import ReidError
from reid.evaluation.calibration import Calibration
from reid.models.embedding import Model, embed_all
from reid.models.trained_on import TrainedOn
from reid.search.index import remove_index
from reid.storage.files import atomic
from reid.storage.permissions import closed_bits, restrict

log = logging.getLogger(__name__)


def embed_rows(rows: pd.DataFrame, protocol: Protocol, model: Model, uri: str) -> FeatureTable:
    vectors = embed_all(model.embed, _files(rows), len(rows))
    origin = {"digest": model.card.digest, "uri": uri}
    return FeatureTable(rows.reset_index(drop=True), vectors, protocol, origin)


def extended(gallery: FeatureTable, rows: pd.DataFrame, source: str, model: Model) -> FeatureTable:
    """The gallery with `rows` as the present content of `source`. Only new bytes are embedded."""
    require_same_model(gallery, model)
    replaced = _replaced(gallery.rows, rows, source)
    _tell_changes(gallery.rows[replaced], rows)
    kept = gallery.take(~replaced.to_numpy())
    rows = rows.assign(
        image_id=rows.image_id.mask(rows.image_id.isin(kept.rows.image_id), rows.path)
    )
    position = {digest: number for number, digest in enumerate(gallery.rows.digest)}
    old = rows.digest.isin(position)
    reused = gallery.embeddings[np.array([position[d] for d in rows.digest[old]], np.int64)]
    parts = [kept, replace(gallery, rows=rows[old], embeddings=reused)]
    if not old.all():
        parts.append(embed_rows(rows[~old], gallery.protocol, model, gallery.model["uri"]))
    return FeatureTable.concat(parts)


def _replaced(old: pd.DataFrame, new: pd.DataFrame, source: str) -> "pd.Series[bool]":
    """A folder or a manifest is followed. An archive only adds: a new one may take its name."""
    again = old.digest.isin(new.digest)
    own = old.source == source
    if is_archive(source):
        own &= again
    moved = old.path.isin([path for path in old.path[again] if not Path(path).exists()])
    inside = old.path.str.startswith(f"{source}/")
    return own | inside | old.path.isin(new.path) | moved


def _tell_changes(old: pd.DataFrame, new: pd.DataFrame) -> None:
    gone = old[~old.digest.isin(new.digest)]
    known = new[new.digest.isin(old.digest)]
    before = set(zip(old.digest, old.path, old.person_id.fillna(""), strict=True))
    after = set(zip(known.digest, known.path, known.person_id.fillna(""), strict=True))
    example = f", such as {gone.image_id.iloc[0]}" if len(gone) else ""
    counts = len(new) - len(known), len(after - before), len(gone), example
    log.info("%d images added, %d moved or renamed, and %d removed%s", *counts)


def with_subsets(rows: pd.DataFrame, seen: TrainedOn, dataset: str) -> pd.DataFrame:
    """People the model has trained on are marked `train`: they can be found, but are not scored."""
    known = pd.Series(False, rows.index)
    for source, part in rows.groupby("source"):
        known[part.index] = seen.knows(part, dataset, [place_of(str(source))] if source else [])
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
    if "calibration" in gallery.notes:
        return Calibration(**gallery.notes["calibration"])
    table = searchable(gallery)
    unseen = (table.rows.subset != "train").to_numpy()
    return Calibration.measure(table.embeddings, table.labels(), unseen)


def write_gallery(gallery: FeatureTable, path: Path) -> FeatureTable:
    """Calibrated for what it now holds, and no more readable than its images."""
    notes = {name: value for name, value in gallery.notes.items() if name != "calibration"}
    notes["calibration"] = asdict(calibration_of(replace(gallery, notes=notes)))
    if notes["calibration"]["people"] < 2:  # The distance to a stranger would be infinite.
        notes["calibration"] = asdict(Calibration([], [], 0, 0, len(gallery)))
    gallery = replace(gallery, notes=notes)
    with atomic(path) as partial:
        gallery.write(partial)
        restrict([partial], closed_bits(map(Path, {*gallery.rows.path, *notes.get("layouts", {})})))
    remove_index(path)  # It holds the vectors of rows that may be gone now.
    return gallery


def require_no_loss(path: Path, rows: pd.DataFrame) -> None:
    old = pd.read_parquet(path, columns=["digest"]).digest
    if lost := int((~old.isin(rows.digest)).sum()):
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


def read_gallery(path: Path) -> FeatureTable:
    gallery = FeatureTable.read(path)
    if "uri" not in gallery.model or "path" not in gallery.rows:
        raise ReidError(f"{path} does not record its model and files. Make it with `reid embed`.")
    return upgraded(gallery)


def upgraded(table: FeatureTable) -> FeatureTable:
    """A gallery of version 0.2 recorded no sources, no subsets that they gave, and no times."""
    if "uri" not in table.model or "modified" in table.rows:
        return table
    rows = typed(table.rows).assign(modified=modification_times(table.rows.path))
    if "given_subset" not in rows:
        rows = rows.assign(source="", given_subset=rows.subset.replace("train", "gallery"))
    return replace(table, rows=rows)


def _files(rows: pd.DataFrame) -> Iterator[tuple[list[int], list[bytes]]]:
    for position, (path, digest) in enumerate(zip(rows.path, rows.digest, strict=True)):
        data = Path(path).read_bytes() if Path(path).is_file() else b""
        if hashlib.sha256(data).hexdigest() != digest:
            raise ReidError(
                f"{path} is gone or has changed. Run `reid embed --extend` on its source first."
            )
        yield [position], [data]
