"""The pairs that one model finds most worth a reviewer's look."""

import numpy as np
import pandas as pd

from reid.arrays import Floats
from reid.data.features import FeatureTable
from reid.data.tracks import Pairs, Tracks
from reid.evaluation.neighbours import nearest
from reid.evaluation.suspects import suspects
from reid.linking.clustering import likeness, track_halves, track_vectors
from reid.people.holding import reserved_footage

MOST_OF_A_KIND = 1000
MOST_MISTAKES = 100
COLUMNS = {"kind": "str", "first": "str", "second": "str", "score": "float64"}


def propose(table: FeatureTable, different: Pairs, link_threshold: float) -> pd.DataFrame:
    """`first` and `second` are images' digests, and each `kind` comes in the order to ask it.

    likely: tracks on two cameras that are each other's best match, the most alike first.
    doubtful: best matches whose likeness is nearest to the threshold at which training links them.
    twins: two ids that look like one person.
    stray: the first image looks like the second's person, and is labelled as another.

    Links within reserved footage come first, because they make the gate. None leads out of it,
    since a model has trained on the other side.
    """
    reserved = reserved_footage(table.rows)
    reserved |= table.rows.person_id.isin(table.rows.person_id[reserved].dropna())
    pools = [table.take(mask.to_numpy()) for mask in (reserved, ~reserved) if mask.any()]
    parts = [*(_links(pool, different, link_threshold) for pool in pools), _mistakes(table)]
    return pd.DataFrame([row for part in parts for row in part], columns=list(COLUMNS)).astype(
        COLUMNS
    )


def _links(
    table: FeatureTable, different: Pairs, threshold: float
) -> list[tuple[str, str, str, float]]:
    rows, tracks = table.rows, Tracks.of(table.rows, different)
    if (tracks.person >= 0).all() or len(set(tracks.camera)) < 2:
        return []
    vectors = track_vectors(*track_halves(table.embeddings, tracks), tracks)
    best = _best_on_other_cameras(vectors, tracks)
    best = best[(tracks.person[best["first"]] < 0) | (tracks.person[best["second"]] < 0)]
    if best.empty:
        return []
    overlap = likeness(vectors, tracks)[best["first"].to_numpy(), best["second"].to_numpy()]
    best = best.assign(score=(overlap + best.cosine) / 2, doubt=abs(overlap - threshold))
    likely = best[best.mutual].nlargest(MOST_OF_A_KIND, "score")
    doubtful = best.drop(likely.index).nsmallest(MOST_OF_A_KIND, "doubt")
    digests = rows.digest.groupby(tracks.of_image).min()
    return [
        (kind, digests[first], digests[second], score)
        for kind, chosen in (("likely", likely), ("doubtful", doubtful))
        for first, second, score in chosen[["first", "second", "score"]].itertuples(index=False)
    ]


def _best_on_other_cameras(vectors: Floats, tracks: Tracks) -> pd.DataFrame:
    """Each track with its nearest on any other camera, and each pair once."""
    partner = np.empty(len(tracks), np.int64)
    for camera in np.unique(tracks.camera):
        own, others = tracks.camera == camera, np.flatnonzero(tracks.camera != camera)
        partner[own] = others[nearest(vectors[own], vectors[others], 1)[0][:, 0]]
    track = np.arange(len(tracks))
    pairs = {
        "first": np.minimum(track, partner),
        "second": np.maximum(track, partner),
        "cosine": np.einsum("ij,ij->i", vectors, vectors[partner]),
        "mutual": partner[partner] == track,
    }
    return pd.DataFrame(pairs).drop_duplicates(["first", "second"])


def _mistakes(table: FeatureTable) -> list[tuple[str, str, str, float]]:
    found = suspects(table, MOST_MISTAKES)
    digest = dict(zip(table.rows.image_id, table.rows.digest, strict=True))
    twins = [
        ("twins", digest[t["first"]["images"][0]], digest[t["second"]["images"][0]], 1 - t["ratio"])
        for t in found["twins"]
    ]
    strays = [
        ("stray", digest[s["image"]], digest[s["other"]["images"][0]], 1 - 1 / s["ratio"])
        for s in found["strays"]
    ]
    return twins + strays
