"""The shapes of scores and findings, as they are in results/ and in the output of `--json`."""

from typing import Literal, NotRequired, TypedDict

from reid.data.protocol import Rule

ScoreName = Literal["rank1", "rank3", "rank5", "rank10", "rank15", "rank20", "mAP", "mINP"]
HEADLINE: tuple[ScoreName, ...] = ("rank1", "mAP")
# A branch's name, and its activation map by rows.
Maps = dict[str, list[list[float]]]


class Scores(TypedDict):
    """Percentages, as means over the trials. `queries` and `skipped` are counted in one trial.

    intervals: the low and the high end of each score's 95% interval.
    gain: the paired difference from another method, and the two ends of its interval.
    """

    rank1: float
    rank3: float
    rank5: float
    rank10: float
    rank15: float
    rank20: float
    mAP: float
    mINP: float
    queries: int
    skipped: int
    trials: int
    intervals: NotRequired[dict[ScoreName, list[float]]]
    gain: NotRequired[dict[ScoreName, list[float]]]
    protocol: NotRequired[str]
    seeds: NotRequired[int]


class Evaluation(Scores):
    """What `reid.api.evaluate` returns."""

    rule: Rule
    departure: str | None
    left_out: int
    unused: dict[str, int]


class Retrieval(TypedDict):
    """`found` has the nearest gallery images, and whether each is a match."""

    query: str
    person: str
    ap: float
    first: int
    found: list[tuple[str, bool]]


class CameraPair(TypedDict):
    query: str
    gallery: str
    rank1: float
    mAP: float
    queries: int


class Portrait(TypedDict):
    person: str
    images: list[str]


class Stray(TypedDict):
    """An image that is `ratio` times as far from its own person as from another."""

    image: str
    ratio: float
    own: Portrait
    other: Portrait


class Twins(TypedDict):
    """Two people whose distance is `ratio` times that from each to their own images."""

    ratio: float
    first: Portrait
    second: Portrait


class MappedImage(TypedDict):
    image: str
    branches: Maps


class Findings(TypedDict, total=False):
    """What the report shows behind a method's scores."""

    best: list[Retrieval]
    worst: list[Retrieval]
    camera_pairs: list[CameraPair]
    strays: list[Stray]
    twins: list[Twins]
    maps: list[MappedImage]


class StoredThreshold(TypedDict):
    """The fields of `reid.evaluation.calibration.Threshold`."""

    distance: float
    false_match_rate: float
    true_match_rate: float | None
    gallery_size: int
