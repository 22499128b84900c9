"""What a search returns."""

from dataclasses import dataclass

from reid.evaluation.calibration import Threshold


@dataclass(frozen=True)
class Hit:
    """`match` is whether the distance is under the threshold, or None if there is none.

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
class Answer:
    """`match` is False for "no match": nothing in the gallery is near enough.

    It is None where the gallery has too few labelled people to calibrate `false_match_rate` on.
    `timezone` is the one in which its times are to be shown.
    """

    query: str
    match: bool | None
    hits: list[Hit]
    model: str
    gallery_size: int
    threshold: Threshold | None
    false_match_rate: float
    timezone: str = "UTC"
