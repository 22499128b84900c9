"""Who each image shows, and whether they are held out: a source's labels, as reviewers left them.

The split, the gate, galleries, the review and `reid forget` all ask `identify`. The source itself
is never edited.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import pandas as pd

from reid.data.datasets.custom.splitting import drawn_subset, person_subsets, side_of
from reid.data.listing import Problem
from reid.data.splits import REVIEWED
from reid.data.times import time_text
from reid.data.tracks import subject_names
from reid.people.decisions import Decision, references, standing_decisions
from reid.people.history import History
from reid.people.holding import HELD_OUT_ORDER, reserved_footage, with_held_out

RESERVED_SHARES = {"gate": 0.75, "test": 0.25}
# With fewer reserved tracks than this there would hardly be a gate, so others are drawn for it too.
FEW_RESERVED = 60
DRAWN_SHARES = {"gate": 0.5, "test": 0.25, "train": 0.25}
IMAGES_A_SIDE, MOST_NAMED = 32, 5


@dataclass(frozen=True)
class People:
    """rows: with each image's `person_id` and `subset` as they are now.
    different: pairs of digests, of images that show different people.
    settled: for each decision that stands, its question as `question` puts it.
    applied, contradicted, unplaced: every decision that stands is in one of these.
    """

    rows: pd.DataFrame
    different: list[list[str]] = field(default_factory=list)
    settled: set[frozenset[str]] = field(default_factory=set)
    applied: list[Decision] = field(default_factory=list)
    contradicted: list[Decision] = field(default_factory=list)
    unplaced: list[Decision] = field(default_factory=list)

    @property
    def problems(self) -> list[Problem]:
        causes = {
            "are not applied, because other decisions keep their sides apart": self.contradicted,
            "are about images that are no longer in the record": self.unplaced,
        }
        return [
            Problem("review", f"{len(decisions)} decisions {cause}: {_named(decisions)}")
            for cause, decisions in causes.items()
            if decisions
        ]


@dataclass
class _Cluster:
    """People, tracks and bare crops that show one person. Some may be gone from the record."""

    subjects: set[str]
    person: str | None = None
    subset: str | None = None
    apart: set[str] = field(default_factory=set)


def identify(rows: pd.DataFrame, history: History) -> People:
    """`rows` have the labels that their source gives."""
    given = rows.subset.notna()
    reserved = reserved_footage(rows) & rows.person_id.isna() & ~given
    people = _apply_decisions(rows, reserved, history)
    unlinked = reserved & people.rows.person_id.isna()
    found = people.rows.assign(subset=people.rows.subset.mask(unlinked, "reserve"))
    return replace(people, rows=with_held_out(found, given & rows.person_id.notna(), history))


def described(decision: Decision, rows: pd.DataFrame) -> Decision:
    """With what its sides are, and their images. `rows` have the labels that their source gives."""
    images, subjects, about, sides = references(rows), subject_names(rows), [], []
    for number, image in enumerate([decision.first, decision.second]):
        subject = (
            "image" if decision.alone and not number else next(iter(subjects[images == image]), "")
        )
        others = sorted(set(images[subjects == subject]) - {image})
        about.append(subject.partition(" ")[0])
        sides.append([image, *others[: IMAGES_A_SIDE - 1]])
    return replace(decision, about=about, images=sides)


class _Finder:
    """Finds the sides of decisions among the people, tracks and bare crops of today's rows."""

    def __init__(self, rows: pd.DataFrame, decisions: list[Decision], history: History) -> None:
        self.subjects, self._lineage = subject_names(rows), history.lineage
        self.sizes = self.subjects.value_counts().to_dict()
        named = (image for decision in decisions for side in decision.sides for image in side)
        images = references(rows)
        images = images[images.isin(self._lineage.descendants(named))]
        self.row_of = dict(zip(images.tolist(), images.index, strict=True))
        self._subject_of = dict(
            zip(images.tolist(), self.subjects[images.index].tolist(), strict=True)
        )

    def find(self, side: list[str]) -> tuple[list[str], int | None]:
        """Its subjects, and the row of one image. One that is gone is named by its images.

        A tracker may have cut a track into several, each of which then counts if it is mostly made
        of the side's images.
        """
        images = side if all(x in self.row_of for x in side) else self._lineage.descendants(side)
        present = sorted((x for x in images if x in self.row_of), key=lambda x: (x != side[0], x))
        if not present:
            return [f"gone {image}" for image in images], None
        (best, _), *others = Counter(self._subject_of[image] for image in present).most_common()
        parts = [u for u, n in others if 2 * n > self.sizes[u] and not u.startswith("person ")]
        return [best, *parts], next(self.row_of[x] for x in present if self._subject_of[x] == best)


class _Clusters(dict[str, _Cluster]):
    def __init__(self, subsets: dict[str, str]) -> None:
        self._subsets = subsets

    def __missing__(self, subject: str) -> _Cluster:
        person = subject.removeprefix("person ") if subject.startswith("person ") else None
        self[subject] = _Cluster({subject}, person, self._subsets[person] if person else None)
        return self[subject]

    def new_person(self, image: str, like: str) -> str:
        """The name of a person who is only in this image, and is in the same subset as `like`."""
        name = f"person {REVIEWED}{image}"
        self[name] = _Cluster({name}, f"{REVIEWED}{image}", self[like].subset)
        return name

    def join(self, subjects: list[str], link: Decision) -> bool:
        """False if other decisions keep some of them apart."""
        parts = list({id(self[subject]): self[subject] for subject in subjects}.values())
        joined = _Cluster(set(), f"{REVIEWED}{link.first[:8]}")
        for part in parts:
            if part.apart & joined.subjects:
                return False
            joined.subjects |= part.subjects
            joined.apart |= part.apart
        if named := [part for part in parts if part.person]:
            keeper = max(named, key=_precedence)
            joined.person, joined.subset = keeper.person, keeper.subset
        elif not link.about:  # An earlier release made this person, and drew their subset.
            joined.subset = drawn_subset(str(joined.person), DRAWN_SHARES)
        self.update(dict.fromkeys(joined.subjects, joined))
        return True


def _precedence(cluster: _Cluster) -> int:
    return HELD_OUT_ORDER.index(cluster.subset) if cluster.subset in HELD_OUT_ORDER else -1


def _apply_decisions(rows: pd.DataFrame, reserved: "pd.Series[bool]", history: History) -> People:
    if not (decisions := standing_decisions(history.decisions)):
        return People(rows)
    finder, clusters = _Finder(rows, decisions, history), _Clusters(person_subsets(rows))
    found = {decision.id: [finder.find(side) for side in decision.sides] for decision in decisions}
    people, subjects, answered = People(rows), finder.subjects.copy(), []
    refused = {decision.question for decision in decisions if decision.kind == "different"}
    # Every "different" comes first, so that it overrules a "same" of any age.
    for decision in sorted(decisions, key=lambda decision: decision.kind != "different"):
        (ours, first), (theirs, second) = found[decision.id]
        if decision.alone:  # No other crop stands in for the one that was meant.
            first = finder.row_of.get(decision.first)
        placed, agreed = first is not None and second is not None, True
        if decision.alone and decision.kind in ("same", "neither") and placed:
            agreed = decision.question not in refused
            if agreed and decision.kind == "same":
                subjects[first] = theirs[0]
            elif agreed:
                subjects[first] = clusters.new_person(decision.first, like=ours[0])
        elif not decision.alone and decision.kind == "same":
            agreed = clusters.join(ours + theirs, decision)
        elif not decision.alone and decision.kind == "different":
            for one, other in ((ours, theirs), (theirs, ours)):
                for subject in one:
                    clusters[subject].apart.update(other)
        if not placed:
            people.unplaced.append(decision)
            continue
        (people.applied if agreed else people.contradicted).append(decision)
        answered.append((decision, ours[0], theirs[0]))
        if not decision.alone and decision.kind == "different":
            people.different.append([rows.digest[first], rows.digest[second]])

    _choose_subsets(clusters.values(), set(subjects[reserved]), finder.sizes)
    moved = subjects != finder.subjects
    named = {subject: clusters[subject] for subject in {*clusters, *subjects[moved]}}
    person = subjects.map({subject: cluster.person for subject, cluster in named.items()}).astype(
        "str"
    )
    person = person.where(subjects.isin(list(named)), rows.person_id)
    side = subjects.map({subject: cluster.subset for subject, cluster in named.items()}).astype(
        "str"
    )
    relabelled = person.notna() & (person != rows.person_id) & (side != side_of(rows.subset))

    def now(subject: str) -> str:
        return f"person {name}" if (name := clusters[subject].person) else subject

    for decision, left, right in answered:
        people.settled.add(question(decision.first if decision.alone else now(left), now(right)))
    subset = rows.subset.mask(relabelled, side)
    return replace(people, rows=rows.assign(person_id=person, subset=subset))


def question(first: str, second: str) -> frozenset[str]:
    """Of two names from `subject_names`; or of one image's reference, and such a name."""
    return frozenset([first, second])


def _choose_subsets(
    clusters: Iterable[_Cluster], reserved: set[str], sizes: dict[str, int]
) -> None:
    """Reviewed people are held out if they are in reserved footage, and else trained on.

    Where too little is reserved they are drawn, for as long as half the images are left to train.
    """
    room = sum(sizes.values()) / 2 - sum(sizes[subject] for subject in reserved)
    for cluster in clusters:
        if cluster.person is None or cluster.subset is not None:
            continue
        size = sum(sizes.get(subject, 0) for subject in cluster.subjects)
        if cluster.subjects & reserved:
            cluster.subset = drawn_subset(cluster.person, RESERVED_SHARES)
        elif len(reserved) < FEW_RESERVED and size <= room:
            cluster.subset = drawn_subset(cluster.person, DRAWN_SHARES)
            room -= size * (cluster.subset != "train")
        else:
            cluster.subset = "train"


def _named(decisions: list[Decision]) -> str:
    names = [f"{v.id[:8]} ({v.kind}, {time_text(v.time)})" for v in decisions[-MOST_NAMED:]]
    return ", ".join(names) + (" and earlier ones" if len(decisions) > MOST_NAMED else "")
