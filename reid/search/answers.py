"""What a search returns."""

from dataclasses import dataclass
from typing import Literal

from reid.evaluation.calibration import Threshold

# Why a track is in a timeline: the user says so; it matches; `reid link` has put it with one of
# those; or, where no verdict can be given, it is among the nearest.
Basis = Literal["accepted", "match", "linked", "nearest"]


@dataclass(frozen=True)
class Hit:
    """`match` is whether the image's track matches, or None if no verdict can be given.

    `time` is in seconds: since 1970, or else since the start of the image's video. In a grouped
    search, a hit is the nearest of its person's or its track's `images`.
    """

    rank: int
    image_id: str
    person_id: str | None
    camera_id: str | None
    path: str
    distance: float
    match: bool | None
    track_id: str | None = None
    time: float | None = None
    images: int = 1


@dataclass(frozen=True)
class Visit:
    """One track of a timeline. `track` is its name, by which it is accepted or struck out.

    entry, exit: the times of its first and last images.
    video, offset: its recording, and how many seconds into that it begins.
    distance: from the query to the mean of its images.
    image_id, path: its image that is nearest to the query.
    """

    track: str
    camera_id: str | None
    entry: float | None
    exit: float | None
    video: str | None
    offset: float | None
    basis: Basis
    distance: float
    person_id: str | None
    images: int
    image_id: str
    path: str


@dataclass(frozen=True)
class Answer:
    """`match` is False for "no match": no track that was searched is near enough.

    It is None where the filters leave no image to be `searched`, and where the gallery has too few
    labelled people to calibrate `false_match_rate` on. `timezone` is the one in which its times are
    to be shown. The `timeline` is None unless it was asked for.
    """

    query: str
    match: bool | None
    hits: list[Hit]
    model: str
    gallery_size: int
    threshold: Threshold | None
    false_match_rate: float
    timezone: str = "UTC"
    searched: int = 0
    timeline: list[Visit] | None = None
