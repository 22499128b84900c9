"""Whom a model and its ancestors have trained on.

A person is an id within a source. Two sites may both have a person 7, so an id counts only where
the source is shown to be the same: it is in the same place, or it shares an image.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from reid.people.decisions import REFERENCE_LENGTH, references
from reid.people.lineage import Lineage, hashed
from reid.storage.files import read_json, write_json
from reid.storage.tables import among
from reid.storage.versions import stamped, unstamped

FILE = "trained_on.json"
VERSION = 2  # Version 1 has the ids in the clear.


@dataclass(frozen=True)
class Seen:
    """The digests of one source's people as DATASET/ID, of their images, and of its locations."""

    people: frozenset[str]
    images: frozenset[str]
    locations: frozenset[str] = frozenset()

    def is_same_source(self, images: Iterable[str], locations: Iterable[str]) -> bool:
        return not (self.images.isdisjoint(images) and self.locations.isdisjoint(locations))


@dataclass(frozen=True)
class TrainedOn:
    """`later` holds references of images, and is not written."""

    sources: tuple[Seen, ...] = ()
    later: frozenset[str] = frozenset()

    @classmethod
    def of(cls, rows: pd.DataFrame, dataset: str, locations: Iterable[str] = ()) -> "TrainedOn":
        people = frozenset(_qualified(rows, dataset).dropna())
        return cls((Seen(people, frozenset(rows.digest), frozenset(locations)),))

    def __or__(self, other: "TrainedOn") -> "TrainedOn":
        sources = list(self.sources)
        for new in other.sources:
            for old in [s for s in sources if s.is_same_source(new.images, new.locations)]:
                sources.remove(old)
                new = Seen(
                    old.people | new.people, old.images | new.images, old.locations | new.locations
                )
            sources.append(new)
        return TrainedOn(tuple(sources))

    def assumed_at(self, locations: Iterable[str]) -> "TrainedOn":
        """With these locations for the sources that recorded none, as in release 0.2."""
        known = frozenset(locations)
        return TrainedOn(
            tuple(Seen(s.people, s.images, s.locations or known) for s in self.sources)
        )

    @property
    def references(self) -> set[str]:
        return {image[:REFERENCE_LENGTH] for source in self.sources for image in source.images}

    def through(self, lineage: Lineage) -> "TrainedOn":
        """With the crops that have taken the place of its own, when footage was cut anew."""
        if lineage.steps.empty:
            return self
        return TrainedOn(self.sources, frozenset(lineage.descendants(self.references)))

    def knows(
        self, rows: pd.DataFrame, dataset: str, locations: Collection[str] = ()
    ) -> "pd.Series[bool]":
        """True for all rows of a person seen before, under this id or, by their images, another.

        `rows` must be all of one source, so that any image which it shares is found.
        """
        seen = among(references(rows), self.later)
        for source in self.sources:
            if source.is_same_source(rows.digest, locations):
                seen |= _qualified(rows, dataset).isin(source.people)
                seen |= among(rows.digest, source.images)
        return seen | rows.person_id.isin(rows.person_id[seen].dropna())

    def write(self, folder: Path) -> None:
        """`people` and `images` list everything, and each source has its positions in them."""
        people: list[str] = []
        images: list[str] = []
        sources = []
        for source in self.sources:
            people += sorted(source.people)
            images += sorted(source.images)
            ends = {"people_end": len(people), "images_end": len(images)}
            sources.append({"places": sorted(source.locations), **ends})
        write_json(
            folder / FILE,
            stamped({"people": people, "images": images, "sources": sources}, VERSION),
        )

    @classmethod
    def read(cls, folder: Path) -> "TrainedOn":
        stored = read_json(folder / FILE)
        fields = unstamped(stored, folder / FILE, VERSION)
        people, images = fields["people"], fields["images"]
        if stored["format_version"] == 1:
            people = hashed(pd.Series(people, dtype="str")).tolist()
        whole = {"places": [], "people_end": len(people), "images_end": len(images)}
        sources, people_start, images_start = [], 0, 0
        for source in fields.get("sources", [whole]):
            own_people = frozenset(people[people_start : source["people_end"]])
            own_images = frozenset(images[images_start : source["images_end"]])
            sources.append(Seen(own_people, own_images, frozenset(source["places"])))
            people_start, images_start = source["people_end"], source["images_end"]
        return cls(tuple(sources))


def hash_ids(folder: Path) -> None:
    """Rewrite a model's file of version 1."""
    if read_json(folder / FILE)["format_version"] == 1:
        TrainedOn.read(folder).write(folder)


def _qualified(rows: pd.DataFrame, dataset: str) -> "pd.Series[str]":
    return hashed(dataset.split("-")[0] + "/" + rows.person_id.astype("str"))
