"""One group for each person across cameras, kept up as new days arrive.

A group is a guess. Labels and reviews bind it, and it never becomes a label itself. Only new tracks
are linked, to each other and to the groups of the latest tracks before them, so a day costs the
same however many came before.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from reid.arrays import Floats, Ints
from reid.data.tracks import Pairs, Tracks, track_codes
from reid.linking.clustering import link_tracks, track_halves, track_vectors
from reid.storage.tables import among

# New tracks are linked so many at a time, with so many earlier ones to be linked to.
NEW_AT_ONCE, EARLIER = 15_000, 10_000
# Chosen on unseen training people, by `python -m benchmarks links`. At a site, many people
# pass only one camera, and with no doubt about their best neighbour they would all join a stranger.
THRESHOLD, ALONE = 0.4, 0.25
ID_LENGTH = 12
# The vectors of the rows at these positions.
Vectors = Callable[[Ints], Floats]


@dataclass(frozen=True)
class LinkQuality:
    """Percentages. `idf1` is the share of images that are right when each person is given the one
    group that suits them best. `precision` and `recall` are of pairs of images from two cameras.
    """

    idf1: float
    precision: float
    recall: float
    people: int

    @classmethod
    def of(cls, groups: Ints, rows: pd.DataFrame) -> "LinkQuality":
        """`rows` have the true `person_id`."""
        people, groups = pd.factorize(rows.person_id)[0], pd.factorize(groups)[0]
        shared = coo_array((np.ones(len(rows)), (people, groups))).toarray()
        right = shared[linear_sum_assignment(shared, maximize=True)].sum()
        table = pd.DataFrame({"person": people, "group": groups})
        table["camera"] = pd.factorize(rows.camera_id)[0]

        def pairs(*columns: str) -> float:
            together = (table.groupby([*columns]).size() ** 2).sum()
            return float(together - (table.groupby([*columns, "camera"]).size() ** 2).sum())

        found = pairs("group", "person")
        precision, recall = found / max(pairs("group"), 1), found / max(pairs("person"), 1)
        return cls(100 * right / len(rows), 100 * precision, 100 * recall, len(shared))


def link_groups(
    rows: pd.DataFrame,
    vectors: Vectors,
    earlier: "pd.Series[str]",
    different: Pairs = (),
    threshold: float = THRESHOLD,
) -> "pd.Series[str]":
    """Each row's group. `earlier` is its group from the last linking, and is missing if it is new.

    `rows` are numbered from 0. `different` holds pairs of digests that a reviewer has told apart.
    """
    track = track_codes(rows)
    groups = _by_the_reviews(rows, earlier.groupby(track).transform("first"), different)
    oldest_first = rows.time.groupby(track).min().sort_values(kind="stable").index.to_numpy()
    is_new = groups.isna().groupby(track).any().to_numpy(copy=True)
    new = oldest_first[is_new[oldest_first]]
    for start in range(0, len(new), NEW_AT_ONCE):
        batch = new[start : start + NEW_AT_ONCE]
        # Old footage may arrive late, so the earlier tracks are those up to the batch's own end.
        before = oldest_first[: np.flatnonzero(oldest_first == batch[-1])[0] + EARLIER // 2]
        chosen = np.flatnonzero(np.isin(track, [*before[~is_new[before]][-EARLIER:], *batch]))
        part = rows.iloc[chosen].assign(track=track[chosen], group=groups.iloc[chosen])
        clusters = _clusters(part, vectors(chosen), different, threshold)
        groups.iloc[chosen] = _named(part, clusters, earlier.iloc[chosen], groups).to_numpy()
        groups = groups.fillna(groups.groupby(rows.person_id).transform("first"))
        is_new[batch] = False
    return groups


def link_quality(rows: pd.DataFrame, vectors: Vectors) -> LinkQuality | None:
    """Of the latest tracks, linked as if nobody were labelled, on those whose person is known.

    People whom the model has trained on would flatter it, and are left out.
    """
    scored = rows.person_id.notna() & (rows.subset != "train")
    if rows.person_id[scored].nunique() < 2 or rows.camera_id[scored].nunique() < 2:
        return None
    track = track_codes(rows)
    ends = rows.time.groupby(track).max()
    until = rows.time[scored].max()
    latest = ends[~(ends > until)].sort_values(kind="stable").index[-NEW_AT_ONCE:]
    chosen = np.flatnonzero(np.isin(track, latest))
    part = rows.iloc[chosen].assign(track=track[chosen], group=None, person_id=None)
    if not (known := scored.iloc[chosen].to_numpy()).any():
        return None
    clusters = _clusters(part, vectors(chosen), (), THRESHOLD)
    return LinkQuality.of(clusters[known], rows.iloc[chosen][known])


def _by_the_reviews(
    rows: pd.DataFrame, groups: "pd.Series[str]", different: Pairs
) -> "pd.Series[str]":
    """A group of two people is undone, to be linked anew. One person's groups are joined."""
    wrong = rows.person_id.groupby(groups).nunique().loc[lambda count: count > 1].index.tolist()
    told = among(rows.digest, [digest for pair in different for digest in pair])
    group_of = dict(zip(rows.digest[told], groups[told], strict=True))
    wrong += [group_of[a] for a, b in different if a in group_of and group_of[a] == group_of.get(b)]
    groups = groups.mask(groups.isin(wrong))
    labelled = pd.DataFrame({"person": rows.person_id, "group": groups}).dropna()
    largest = labelled.assign(size=labelled.group.map(groups.value_counts()))
    largest = largest.sort_values(["size", "group"]).groupby("person").group.last()
    renamed = labelled.drop_duplicates().set_index("group").person.map(largest)
    groups = groups.map(renamed).astype("str").fillna(groups)
    return groups.fillna(rows.person_id.map(largest).astype("str"))


def _clusters(rows: pd.DataFrame, vectors: Floats, different: Pairs, threshold: float) -> Ints:
    """Each row's cluster. The rows of a `group` or a person stay together, and two such apart."""
    has_track = rows.track_id.notna()
    unlabelled = rows.assign(
        person_id=pd.Series(dtype="str"), track_id=rows.track.astype("str").where(has_track)
    )
    tracks = Tracks.of(unlabelled, different)
    tracks = replace(tracks, person=_bound(rows, tracks.of_image))
    of_tracks = track_vectors(*track_halves(vectors, tracks), tracks)
    return link_tracks(of_tracks, tracks, threshold, ALONE)[tracks.of_image]


def _bound(rows: pd.DataFrame, track: Ints) -> Ints:
    """For each track, a code that it shares with the others of its group or person; or else -1."""
    count, names = track.max() + 1, []
    for column in ("group", "person_id"):
        names.append(f"{column} " + rows[column].astype("str"))
    name = pd.factorize(pd.concat(names))[0]
    tracks = np.tile(track, 2)[name >= 0]
    size = count + name.max() + 1
    edges = coo_array((np.ones(len(tracks)), (tracks, count + name[name >= 0])), (size, size))
    component = connected_components(edges, directed=False)[1][:count]
    codes = np.full(count, -1)
    codes[tracks] = pd.factorize(component[tracks])[0]
    return codes


def _named(
    rows: pd.DataFrame, clusters: Ints, earlier: "pd.Series[str]", in_use: "pd.Series[str]"
) -> "pd.Series[str]":
    """A cluster keeps its group's id. That of an undone group goes to its largest part."""
    names = rows.group.groupby(clusters).first().dropna().to_dict()
    taken = set(in_use.dropna().unique().tolist())
    heirs = pd.DataFrame({"cluster": clusters, "name": earlier.to_numpy()}).value_counts()
    for cluster, name in heirs.index:
        if cluster not in names and name not in taken:
            names[cluster] = name
            taken.add(name)
    for cluster, digests in rows.digest.groupby(clusters).agg(list).items():
        if cluster not in names:
            choices = (f"g-{digest[:ID_LENGTH]}" for digest in sorted(digests))
            fallback = f"g-{min(digests)}"
            names[cluster] = next((name for name in choices if name not in taken), fallback)
            taken.add(names[cluster])
    return pd.Series(clusters).map(names).astype("str")
