"""Making and extending a gallery: a feature table that knows its images' files and its model."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from reid.embedding import Model, embed_all
from reid.errors import ReidError
from reid.model_card import TrainedOn
from reid.protocol import Protocol
from reid.retrieval.features import FeatureTable


def embed_rows(rows: pd.DataFrame, protocol: Protocol, model: Model, uri: str) -> FeatureTable:
    vectors = embed_all(model.embed, _files(rows), len(rows))
    origin = {"digest": model.card.digest, "uri": uri}
    return FeatureTable(rows.reset_index(drop=True), vectors, protocol, origin)


def extended(gallery: FeatureTable, rows: pd.DataFrame, model: Model) -> FeatureTable:
    """The gallery with these rows added or brought up to date. Only new bytes are embedded."""
    require_same_model(gallery, model)
    kept = gallery.take(~gallery.rows.path.isin(rows.path).to_numpy())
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


def with_subsets(rows: pd.DataFrame, seen: TrainedOn, dataset: str) -> pd.DataFrame:
    """People the model has trained on are marked `train`: they can be found, but are not scored."""
    return rows.assign(
        subset=rows.subset.fillna("gallery").mask(seen.knows(rows, dataset), "train")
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
    return gallery


def _files(rows: pd.DataFrame) -> Iterator[tuple[list[int], list[bytes]]]:
    for position, (path, digest) in enumerate(zip(rows.path, rows.digest, strict=True)):
        data = Path(path).read_bytes() if Path(path).is_file() else b""
        if hashlib.sha256(data).hexdigest() != digest:
            raise ReidError(f"{path} is gone or has changed. Run `reid embed` on its source again.")
        yield [position], [data]
