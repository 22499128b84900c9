"""What is told about a dataset: in data/dataset.json, and by `reid check --json`."""

from typing import NotRequired, TypedDict


class Counts(TypedDict):
    """singletons: people with one image. reviewed: people whom a reviewer has linked."""

    images: int
    people: int
    cameras: int
    tracks: int
    singletons: NotRequired[int]
    unlabelled: NotRequired[int]
    reviewed: NotRequired[int]


class DatasetFacts(Counts):
    """official: whether this is a benchmark's whole content.
    decisions: how many of the reviewers' were applied, contradicted and unplaced.
    test_people: each trial's, where the source fixes them.
    different: pairs of tracks or people that a reviewer has told apart.
    places: a digest of each source's location.
    """

    title: str
    terms: str
    official: bool
    digest: str
    problems: list[str]
    decisions: dict[str, int]
    test_people: list[list[str]]
    different: list[list[str]]
    ignored: list[str]
    places: list[str]


class CheckReport(Counts, total=False):
    """It has as much as could be found out before a problem ended the check.

    usable: whether training would start. scored: whether enough labelled people are held out.
    """

    dataset: str
    terms: str
    layout: str | list[str] | None
    reading: str
    ignored: list[str]
    problems: list[str]
    usable: bool
    by_person: dict[str, int]
    by_camera: dict[str, int]
    protocol: str
    rule: str
    subsets: dict[str, dict[str, int]]
    scored: bool
