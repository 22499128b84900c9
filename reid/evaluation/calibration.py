"""The distance beyond which a search answers "no match".

How near a stranger comes to somebody depends on the gallery's size and on who is in it. So it is
measured in the gallery itself: each labelled person is a stranger to the tracks of all the others.
"""

import math
from dataclasses import asdict, dataclass
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid.arrays import Floats
from reid.data.features import FeatureTable
from reid.data.labels import Labels
from reid.data.tracks import track_codes
from reid.evaluation.shapes import StoredThreshold
from reid.evaluation.track_means import TrackMeans

FALSE_MATCH_RATE = 0.05
MOST_PROBES = 1500
FEWEST_FINDABLE = 20
# With 95% confidence, the true false-match rate is at most TOLERANCE times the one asked for.
TOLERANCE, Z_95 = 1.25, 1.645


@dataclass(frozen=True)
class Threshold:
    """A track whose mean is nearer to the query than `distance` is a match.

    In this gallery of `gallery_size` images, a stranger has a match in a share `false_match_rate`
    of searches. A known person has a right one in a share `true_match_rate`, which is None if too
    few people can be found to tell.
    """

    distance: float
    false_match_rate: float
    true_match_rate: float | None
    gallery_size: int


@dataclass(frozen=True)
class Calibration:
    """How near probe images come to a stranger's track and, if they have one, to a matching track.

    Both are squared distances, as shares of the probe's background. The probes show `people`
    people, of whom `findable` have a match.
    """

    strangers: list[float]
    matches: list[float]
    people: int
    findable: int
    gallery_size: int

    @classmethod
    def of(cls, gallery: FeatureTable) -> "Calibration":
        """People whom the model has trained on are no probes: it keeps them farther apart."""
        unseen = (gallery.rows.person_id.notna() & (gallery.rows.subset != "train")).to_numpy()
        if gallery.rows.person_id[unseen].nunique() < 2:
            return cls([], [], 0, 0, len(gallery))
        tracks = TrackMeans(gallery.embeddings, track_codes(gallery.rows))
        return cls.measure(tracks, gallery.labels(), unseen)

    @classmethod
    def measure(
        cls, tracks: TrackMeans, labels: Labels, usable: NDArray[np.bool_], plain: bool = False
    ) -> "Calibration":
        """With `plain`, the distances are not divided by any background."""
        # Imported here, so that a search, which only reads a calibration, does not wait for numba.
        from reid.evaluation.neighbours import GALLERY_BLOCK, squared_distances

        probes = _probes(labels, usable & (labels.person >= 0))
        queries, of_tracks = tracks.vectors[probes], labels[tracks.first_rows]
        strangers, matches = np.full((2, len(probes)), np.inf)
        for start in range(0, len(tracks) if len(probes) else 0, GALLERY_BLOCK):
            part = np.arange(start, min(start + GALLERY_BLOCK, len(tracks)))
            for rows, block in squared_distances(queries, tracks.of(part)):
                same, match = labels[probes[rows]].against(of_tracks[part])
                match &= tracks.track[probes[rows], None] != part
                strangers[rows] = np.minimum(strangers[rows], _least(block, ~same))
                matches[rows] = np.minimum(matches[rows], _least(block, match))
        if not plain and len(probes):
            # A stranger has no track in the gallery. Somebody known has all but the probe's own.
            same_person, _ = labels[probes].against(of_tracks[tracks.sample])
            same_track = tracks.track[probes, None] == tracks.sample
            strangers = strangers / tracks.background(queries, same_person)
            matches = matches / tracks.background(queries, same_track)
        people, found = labels.person[probes], np.isfinite(matches)
        counts = len(set(people)), len(set(people[found])), len(tracks.vectors)
        return cls(strangers.tolist(), matches[found].tolist(), *counts)

    def threshold(self, rate: float, background: float) -> Threshold | None:
        """For a query with this background. None if too few people can show so rare an event.

        The fewer they are, the stricter the threshold, so that bad luck does not raise the rate.
        """
        if self.people < people_needed(rate):
            return None
        most = min(TOLERANCE * rate, 1)
        share = np.clip(most - Z_95 * math.sqrt(most * (1 - most) / self.people), 0, rate)
        return self.at(float(share), rate, FEWEST_FINDABLE, background)

    def at(
        self, share: float, rate: float, fewest_findable: int, background: float = 1
    ) -> Threshold:
        """Where this `share` of the probes have a stranger for a match."""
        limit = float(np.quantile(self.strangers, share, method="lower"))
        found = None
        if self.findable >= fewest_findable:
            found = float(np.mean(np.array(self.matches) < limit))
        return Threshold(math.sqrt(max(limit, 0) * background), rate, found, self.gallery_size)


def people_needed(rate: float) -> int:
    return max(math.ceil(1 / rate), 2)


def calibrate(embeddings: Floats, labels: Labels) -> Threshold | None:
    """One distance between single images, for a program that has only the model's vectors."""
    images = TrackMeans(embeddings, np.arange(len(embeddings)))
    measured = Calibration.measure(images, labels, np.ones(len(embeddings), bool), plain=True)
    return measured.at(FALSE_MATCH_RATE, FALSE_MATCH_RATE, 1) if measured.people > 1 else None


def share_found(table: FeatureTable) -> float | None:
    """Of known people, by a search of this table in which FALSE_MATCH_RATE of strangers match."""
    measured = Calibration.of(table)
    if not measured.people:
        return None
    return measured.at(FALSE_MATCH_RATE, FALSE_MATCH_RATE, 1).true_match_rate


def validation_threshold(table: FeatureTable) -> StoredThreshold | None:
    """What a model's card records: the threshold among the table's validation people, if any."""
    unseen = table.subset("validation")
    threshold = calibrate(unseen.embeddings, unseen.labels())
    return cast(StoredThreshold, asdict(threshold)) if threshold else None


def _probes(labels: Labels, usable: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Up to MOST_PROBES rows, taken from the people in turn."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(usable))
    turn = pd.Series(rows).groupby(labels.person[rows]).cumcount().to_numpy()
    return rows[np.argsort(turn, kind="stable")][:MOST_PROBES]


def _least(block: Floats, where: NDArray[np.bool_]) -> Floats:
    least: Floats = np.where(where, block, np.inf).min(1)
    return least
