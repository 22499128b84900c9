"""Linking tracks into groups that probably show one person.

Tracks of one camera look alike, whoever they show. So each camera's mean is taken off, and
neighbours are sought apart within a camera and across cameras (Chen et al., "CA-Jaccard", CVPR
2024). Two tracks are alike if they have the same mutual neighbours. Average linkage then joins
them. Every matrix of tracks × tracks is sparse.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from reid.arrays import Floats, Ints
from reid.data.tracks import Tracks
from reid.evaluation.neighbours import nearest
from reid.linking.delays import delay_evidence

# Neighbours within the camera and across cameras. One person has fewer tracks than bare crops.
FOR_TRACKS, FOR_CROPS = (3, 12), (5, 20)
TRACK_RIDGE, CAMERA_RIDGE, SHARPNESS = 3, 5, 4
# Where tracks have times, so many times more neighbours are found, and their delays help to choose.
SHORTLIST, DELAY_WEIGHT = 4, 0.05
LEAST_OVERLAP = 0.05
BLOCK = 8192
NEVER = -1e9


def track_halves(embeddings: Floats, tracks: Tracks) -> tuple[Floats, Floats]:
    """Each track's mean over its even images, and over its odd ones. One image stands for both."""
    track, image = tracks.of_image, np.arange(len(embeddings))
    is_odd = pd.Series(track).groupby(track).cumcount().to_numpy() % 2 == 1
    halves = []
    for taken in (~is_odd, is_odd | (tracks.sizes[track] == 1)):
        weights = 1 / np.bincount(track[taken])[track[taken]].astype(np.float32)
        mean = csr_array((weights, (track[taken], image[taken])), (len(tracks), len(image)))
        halves.append((mean @ embeddings).astype(np.float32))
    return halves[0], halves[1]


def track_vectors(first: Floats, last: Floats, tracks: Tracks) -> Floats:
    """A unit vector for each track, from the vectors (T, D) of two of its images.

    What changes within a track, such as pose, says nothing about who it is, and is scaled down.
    Bare crops show no such change, so there it is what changes most on their camera.
    """
    vectors: Floats = (first + last) / 2
    for camera in np.unique(tracks.camera):
        if (seen := tracks.camera == camera).sum() > 1:
            vectors[seen] -= vectors[seen].mean(0)
            if _mostly_crops(tracks):
                vectors[seen] = _whitened(vectors[seen], vectors[seen], CAMERA_RIDGE)
    if not _mostly_crops(tracks):
        vectors = _whitened(vectors, first - last, TRACK_RIDGE)
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
    return unit


def link_tracks(vectors: Floats, tracks: Tracks, threshold: float, alone: float = 0) -> Ints:
    """Each track's group. Labelled people, and tracks that are `apart`, are never joined.

    `alone` is the share of tracks whose best neighbour is doubted, as perhaps a stranger.
    """
    first, second = np.concatenate([tracks.apart, tracks.apart[:, ::-1]]).T
    forbidden = csr_array((np.full(len(first), NEVER), (first, second)), (len(tracks),) * 2)
    sums = likeness(vectors, tracks, alone) + forbidden
    unlabelled = tracks.person.max() + 1 + np.arange(len(tracks))
    groups = merged = _renumbered(np.where(tracks.person >= 0, tracks.person, unlabelled))
    while True:
        members = csr_array((np.ones(len(merged), np.float32), (np.arange(len(merged)), merged)))
        sums = members.T @ sums @ members
        labelled = np.bincount(groups, tracks.person >= 0) > 0
        partner = _best_partners(sums.tocsr(), np.bincount(groups), labelled, threshold)
        own = np.arange(len(partner))
        mutual = (partner[partner] == own) & (partner != own)
        if not mutual.any():
            return groups
        merged = _renumbered(np.where(mutual, np.minimum(partner, own), own))
        groups = merged[groups]


def likeness(vectors: Floats, tracks: Tracks, alone: float = 0) -> csr_array:
    """From 0 to 1: how far two tracks' neighbourhoods overlap."""
    within, across = FOR_CROPS if _mostly_crops(tracks) else FOR_TRACKS
    near, nearest_few = _neighbours(vectors, tracks, within, across, alone)
    neighbourhoods = nearest_few @ _unit_rows(near.multiply(near.T).sqrt().tocsr())
    neighbourhoods = _unit_rows(neighbourhoods)
    blocks = []
    for start in range(0, len(tracks), BLOCK):
        block = neighbourhoods[start : start + BLOCK] @ neighbourhoods.T
        block.data[block.data < LEAST_OVERLAP] = 0
        block.eliminate_zeros()
        blocks.append(block)
    return vstack(blocks, "csr")


def _neighbours(
    vectors: Floats, tracks: Tracks, within: int, across: int, alone: float
) -> list[csr_array]:
    """Each track's nearest, itself included; and the nearest quarter of those.

    A person may have far fewer tracks than are taken, so a neighbour counts only as far as it is as
    alike as the track's best one; or, if that is poor, as most tracks' best one.
    """
    if len(set(tracks.camera)) == 1:
        found = [_nearest(vectors, tracks, within + across + 1, same_camera=True)]
    else:
        found = [
            _nearest(vectors, tracks, within + 1, same_camera=True),
            _nearest(vectors, tracks, across, same_camera=False),
        ]
    rows, columns, scores, among_first = map(np.concatenate, zip(*found, strict=True))
    best = np.full(len(vectors), 1e-6, np.float32)
    np.maximum.at(best, rows[rows != columns], scores[rows != columns])
    best = np.maximum(best, np.quantile(best, alone))
    weights = (scores / best[rows]).clip(0, 1) ** SHARPNESS
    return [
        csr_array((weights[kept], (rows[kept], columns[kept])), (len(vectors),) * 2)
        for kept in (np.ones_like(among_first), among_first)
    ]


def _nearest(
    vectors: Floats, tracks: Tracks, count: int, same_camera: bool
) -> tuple[Ints, Ints, Floats, NDArray[np.bool_]]:
    """Pairs of a track and a neighbour, their scores, and which are in its nearest quarter."""
    found, wanted = [], count if np.isnan(tracks.time).all() else count * SHORTLIST
    for camera in np.unique(tracks.camera):
        own = np.flatnonzero(tracks.camera == camera)
        pool = own if same_camera else np.flatnonzero(tracks.camera != camera)
        index, squares, _ = nearest(vectors[own], vectors[pool], wanted)
        rank = np.tile(np.arange(index.shape[1]), len(own))
        found.append((own.repeat(index.shape[1]), pool[index.ravel()], squares.ravel(), rank))
    rows, columns, squares, rank = map(np.concatenate, zip(*found, strict=True))

    # The delays are learned from tracks that are among each other's nearest by their looks.
    near = rank < count / 2
    pair, reversed_pair = rows * len(tracks) + columns, columns * len(tracks) + rows
    sure = near & np.isin(reversed_pair, pair[near])
    scores = 1 - squares / 2 + DELAY_WEIGHT * delay_evidence(tracks, rows, columns, sure)
    scores[rows == columns] = np.inf

    by_score = pd.Series(scores).groupby(rows).rank(method="first", ascending=False).to_numpy() - 1
    kept = by_score < count
    return rows[kept], columns[kept], scores[kept], by_score[kept] < count / 4


def _best_partners(
    sums: csr_array, sizes: Ints, labelled: NDArray[np.bool_], threshold: float
) -> Ints:
    """For each group, the one with the greatest mean likeness past the threshold; else itself."""
    rows, columns = np.repeat(np.arange(len(sizes)), np.diff(sums.indptr)), sums.indices
    means = sums.data / (sizes[rows] * sizes[columns])
    allowed = (means >= threshold) & (rows != columns) & ~(labelled[rows] & labelled[columns])
    rows, columns, means = rows[allowed], columns[allowed], means[allowed].round(5)
    offers = pd.DataFrame({"group": rows, "partner": columns, "likeness": means})
    best_first = offers.sort_values(["likeness", "partner"], ascending=[False, True])
    chosen = best_first.drop_duplicates("group")
    partner = np.arange(len(sizes))
    partner[chosen.group] = chosen.partner
    return partner


def _mostly_crops(tracks: Tracks) -> bool:
    return len(tracks.of_image) < 1.2 * len(tracks)


def _whitened(vectors: Floats, changes: Floats, ridge: float) -> Floats:
    """Scaled down in the directions in which `changes` are large, and not rotated."""
    if not changes.any():
        return vectors
    variances: np.ndarray
    axes: np.ndarray
    # The changes span no more directions than there are of them. LOMO has far more numbers.
    if len(changes) < changes.shape[1]:
        _, spreads, directions = np.linalg.svd(changes, full_matrices=False)
        variances, axes = spreads**2, directions.T
    else:
        variances, axes = np.linalg.eigh(changes.T @ changes)
    relative = variances.clip(0) / (variances.sum() / changes.shape[1])
    shrinking = 1 - np.sqrt(ridge / (relative + ridge))
    return np.asarray(vectors - (vectors @ axes * shrinking) @ axes.T)


def _unit_rows(matrix: csr_array) -> csr_array:
    lengths = np.sqrt(matrix.power(2).sum(1)).clip(1e-12)
    return matrix.multiply(1 / lengths[:, None]).tocsr()


def _renumbered(names: Ints) -> Ints:
    return np.unique(names, return_inverse=True)[1]
