"""Tracks: images that are sure to show one person, and pairs of them that are sure to show two."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid.arrays import Ints
from reid.errors import ReidError

# A time above this many seconds is a date. One below counts from the start of its own video.
FIRST_DATE = 1e8
MOST_AT_ONCE = 50
Pairs = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Tracks:
    """A labelled person on one camera counts as a track, and so does a bare crop.

    of_image: (N,) each image's track.
    camera, person: (T,) codes, which are -1 where unknown.
    apart: (M, 2) tracks that show different people.
    time, clock: (T,) the mean of its images' times, and a code for its camera and their clock. The
        time is NaN where unknown, and for a labelled person, who may have come many times.
    """

    of_image: Ints
    camera: Ints
    person: Ints
    apart: Ints
    time: NDArray[np.float64]
    clock: Ints

    def __len__(self) -> int:
        return len(self.camera)

    @classmethod
    def of(cls, rows: pd.DataFrame, different: Pairs = ()) -> "Tracks":
        """`different` holds pairs of digests, of images that a reviewer has told apart."""
        camera = pd.factorize(rows.camera_id, sort=True)[0]
        person = pd.factorize(rows.person_id, sort=True)[0]
        of_image = pd.factorize(subject_names(rows) + "@" + rows.camera_id.fillna(""))[0]
        first = np.unique(of_image, return_index=True)[1]
        track_of = dict(zip(rows.digest, of_image, strict=True))
        told = [[track_of[a], track_of[b]] for a, b in different if a in track_of and b in track_of]
        apart = np.concatenate([_overlapping(rows, of_image), np.reshape(told, (-1, 2))])
        clock = pd.factorize(rows.camera_id.fillna("") + "@" + clocks(rows))[0]
        time = rows.time.where((person < 0) & (clock == clock[first][of_image]))
        times = time.groupby(of_image).mean().to_numpy(np.float64)
        return cls(
            of_image, camera[first], person[first], apart.astype(np.int64), times, clock[first]
        )

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.of_image)

    def two_images(self, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Drawn from each track. They are the same one in a track of one."""
        order = np.lexsort((rng.random(len(self.of_image)), self.of_image))
        stops = np.cumsum(self.sizes)
        return order[stops - self.sizes], order[stops - 1]


def track_names(rows: pd.DataFrame) -> "pd.Series[str]":
    """A track's id is unique only on its camera. Missing where an image has no track."""
    return (rows.camera_id + "/").fillna("") + rows.track_id


def track_codes(rows: pd.DataFrame) -> Ints:
    """A code from 0 for each row's track. An image with no track has a code of its own.

    So does the part of a track that a reviewer has given to another person.
    """
    codes = pd.factorize(track_names(rows) + " " + rows.person_id.fillna(""))[0]
    alone = codes < 0
    codes[alone] = codes.max(initial=-1) + 1 + np.arange(alone.sum())
    return codes


def subject_names(rows: pd.DataFrame) -> "pd.Series[str]":
    """The most that is known of who an image shows: their id, else its track, else itself."""
    person, track = "person " + rows.person_id, "track " + track_names(rows)
    return person.fillna(track).fillna("image " + rows.digest)


def require_people(rows: pd.DataFrame, per_batch: int) -> None:
    """An unlabelled track or crop counts as a person here."""
    if (count := subject_names(rows).nunique()) < per_batch:
        kind = "people" if rows.person_id.notna().all() else "people or tracks"
        raise ReidError(
            f"A batch needs {per_batch} different people, and training has {count} {kind} "
            f"({len(rows)} images). Add people, or lower train.people_per_batch."
        )


def clocks(rows: pd.DataFrame) -> "pd.Series[str]":
    """The times of two images can be compared if they have the same clock."""
    return rows.video.fillna("").mask(rows.time > FIRST_DATE, "dates")


def _overlapping(rows: pd.DataFrame, of_image: Ints) -> Ints:
    """Unlabelled tracks that one camera saw at the same time."""
    usable = rows.person_id.isna() & rows[["camera_id", "track_id", "time"]].notna().all(axis=1)
    timed = rows.assign(track=of_image, clock=clocks(rows))[usable]
    spans = timed.groupby(["camera_id", "clock", "track"]).time.agg(["min", "max"]).reset_index()
    pairs = [np.empty((0, 2), np.int64)]
    for _, part in spans.sort_values("min").groupby(["camera_id", "clock"]):
        track, start, end = (part[name].to_numpy() for name in ("track", "min", "max"))
        for gap in range(1, MOST_AT_ONCE):
            if not (together := start[gap:] <= end[:-gap]).any():
                break
            pairs.append(np.column_stack([track[:-gap][together], track[gap:][together]]))
    return np.concatenate(pairs)
