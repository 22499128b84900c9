"""Searching a gallery."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reid.arrays import Floats, Ints
from reid.retrieval.features import FeatureTable
from reid.retrieval.threshold import Threshold


@dataclass(frozen=True)
class Hit:
    """`match` is whether the distance is under the threshold, or None if there is none."""

    rank: int
    image_id: str
    person_id: str | None
    camera_id: str | None
    path: str
    distance: float
    match: bool | None


@dataclass(frozen=True)
class Answer:
    """`match` is False for "no match": nothing in the gallery is near enough.

    It is None where the gallery has too few labelled people to calibrate `false_match_rate` on.
    """

    query: str
    match: bool | None
    hits: list[Hit]
    model: str
    gallery_size: int
    threshold: Threshold | None
    false_match_rate: float


def answers(
    names: Sequence[str], queries: Floats, gallery: FeatureTable, nearest: Ints,
    threshold: Threshold | None, rate: float,
) -> list[Answer]:  # fmt: skip
    """`nearest` holds the positions in the gallery that each query found; -1 is none."""
    results = []
    for name, query, found in zip(names, queries, nearest, strict=True):
        found = found[found >= 0]
        distances = np.linalg.norm(gallery.embeddings[found] - query, axis=1)
        rows = (
            gallery.rows.iloc[found]
            .assign(distance=distances)
            .sort_values("distance", kind="stable")
        )
        columns = rows[["image_id", "person_id", "camera_id", "path", "distance"]].astype(object)
        hits = [
            Hit(rank, **row, match=row["distance"] < threshold.distance if threshold else None)
            for rank, row in enumerate(columns.where(columns.notna(), None).to_dict("records"), 1)
        ]
        match = any(hit.match for hit in hits) if threshold else None
        model = gallery.model["uri"]
        results.append(Answer(name, match, hits, model, len(gallery), threshold, rate))
    return results
