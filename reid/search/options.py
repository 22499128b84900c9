"""What can be asked of a search. The command line, the Python interface and the server share it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from reid.data.images import Picture
from reid.data.times import Moment
from reid.errors import ReidError, require_choice
from reid.evaluation.calibration import FALSE_MATCH_RATE

Grouping = Literal["image", "person", "track"]


@dataclass(frozen=True)
class Track:
    """A query that is a track of the gallery itself. Its own images are left out of the hits."""

    track_id: str
    camera_id: str | None = None


@dataclass(frozen=True)
class Stored:
    """A query that is one image of the gallery itself, which is left out of the hits."""

    image_id: str


Query = Picture | Sequence[Picture] | Track | Stored


@dataclass(frozen=True)
class SearchOptions:
    """top, by: how many images, people or tracks to rank.
    cameras, since, until: what is searched. A date with no clock stands for its whole day.
    false_match_rate: the share of strangers who may have a match.
    timeline: also list the person's tracks in the order of time.
    accept, strike: tracks that the user knows to show the person, or somebody else.
    box: where the person is in the picture, as left, top, width and height in pixels.
    """

    top: int = 10
    by: Grouping = "image"
    cameras: Collection[str] | None = None
    since: Moment | None = None
    until: Moment | None = None
    false_match_rate: float = FALSE_MATCH_RATE
    timeline: bool = False
    accept: Collection[str] | None = None
    strike: Collection[str] | None = None
    box: Sequence[float] | str | None = None

    def __post_init__(self) -> None:
        require_choice("The grouping", self.by, ("image", "person", "track"))
        if self.top < 1:
            raise ReidError("top must be 1 or more.")
        if not 0 < self.false_match_rate < 1:
            raise ReidError("The false-match rate is a share between 0 and 1, such as 0.05.")
        if both := set(listed(self.accept)) & set(listed(self.strike)):
            raise ReidError(f"{min(both)} cannot be both accepted and struck out.")


def listed(names: Collection[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(map(str, names or ()))
