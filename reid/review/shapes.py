"""The shapes of what the review page is sent."""

from typing import Literal, TypedDict

QuestionKind = Literal["likely", "doubtful", "mistakes"]


class Picture(TypedDict):
    image: str
    camera: str | None
    time: str


class Side(TypedDict):
    """A track or a person with so many `images`, and a few of them."""

    name: str
    images: int
    pictures: list[Picture]


class Question(TypedDict):
    """`alone`: whether it is about the first image, and not about that image's whole track."""

    kind: str
    first: str
    second: str
    alone: bool
    sides: list[Side]


class OwnDecision(TypedDict):
    id: str
    choice: str
    images: list[str]
    when: str
    conflict: str | None


class ReviewState(TypedDict):
    """open: the number of questions of each kind. people: how many each subset has.
    unplaced: decisions whose images are gone. last: the decision that Undo would take back.
    """

    question: Question | None
    open: dict[QuestionKind, int]
    decided: int
    unplaced: int
    conflicts: int
    last: str | None
    own: list[OwnDecision]
    people: dict[str, int]
