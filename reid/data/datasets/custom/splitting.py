"""A split that stays put: a person's subset follows from their id alone.

Unlabelled images are trained on, unless they may show a held-out person. Then they are `reserve`.
"""

import logging
import math
from bisect import bisect
from collections.abc import Mapping
from itertools import accumulate

import numpy as np
import pandas as pd

from reid.data.protocol import GROUP_COLUMNS, RULES, Protocol, Rule
from reid.data.splits import MIN_PEOPLE, Split, all_labelled, hash_fraction, is_reviewed
from reid.data.tracks import clocks, subject_names, track_names
from reid.errors import ReidError

log = logging.getLogger(__name__)
FEWEST_TRACKS = 32
SHARES = {"train": 0.6, "validation": 0.1, "gate": 0.15, "test": 0.15}


def side_of(subset: "pd.Series[str]") -> "pd.Series[str]":
    return subset.replace({"query": "test", "gallery": "test"})


def drawn_subset(person: str, shares: Mapping[str, float] = SHARES) -> str:
    bounds = list(accumulate(shares.values()))[:-1]
    return list(shares)[bisect(bounds, hash_fraction(person, "subset"))]


def person_subsets(index: pd.DataFrame) -> dict[str, str]:
    """What the manifest says, else what the id's hash says."""
    given = side_of(index.subset).groupby(index.person_id).first()
    drawn = {person: drawn_subset(person) for person in given.index[given.isna()].tolist()}
    return drawn | given.dropna().to_dict()


def split_people(index: pd.DataFrame, rule: Rule, guard_seconds: float) -> Split:
    unlabelled = index[index.person_id.isna()]
    rows = index.drop(unlabelled.index).sort_values(["person_id", "digest"])
    group = rows[GROUP_COLUMNS[rule]]
    subset = rows.person_id.map(person_subsets(rows)).astype("str")
    if all_labelled(index):
        scorable = group.groupby(rows.person_id).transform("nunique") > 1
        # A manifest that assigns everybody may do without validation and gate people.
        needed = ["train", "test"] if rows.subset.notna().all() else list(SHARES)
        _require_enough(rows.person_id, subset.where(scorable | (subset == "train")), needed, rule)
    side = _is_query(rows.person_id, group).map({True: "query", False: "gallery"})
    side = rows.subset.where(rows.subset.isin(["query", "gallery"]), side)
    rows = rows.assign(subset=subset.mask(subset == "test", side))

    # An unlabelled image that is given as `gallery` stays there, as a distractor.
    given = unlabelled.subset.fillna("train")
    given = given.where(given.isin(["train", "gallery"]), "reserve")
    risky = _guarded(unlabelled[given == "train"], rows[rows.subset != "train"], guard_seconds)
    unlabelled = unlabelled.assign(subset=given.mask(given.index.isin(risky), "reserve"))
    everything = pd.concat([rows, unlabelled]).assign(trial=0)
    return Split(everything, Protocol.under("custom", rule))


def _guarded(unlabelled: pd.DataFrame, held_out: pd.DataFrame, seconds: float) -> "pd.Index[int]":
    """The rows that may show a held-out person.

    At a small site a few reviewed people are near everybody in time. The guard around them then
    narrows until something is left to train on.
    """
    subjects, reviewed = subject_names(unlabelled), is_reviewed(held_out.person_id)
    always = _may_show(unlabelled, held_out[~reviewed], seconds)
    always |= _may_show(unlabelled, held_out.assign(time=np.nan), 0)
    enough = min(FEWEST_TRACKS, subjects[~always].nunique() / 2)
    for guard in (seconds, seconds / 2, seconds / 4, seconds / 8, 0):
        near = always | _may_show(unlabelled, held_out[reviewed], guard)
        if subjects[~near].nunique() >= enough:
            if guard < seconds:
                log.warning("the guard is narrowed to %g seconds, to leave enough tracks", guard)
            return unlabelled.index[near]
    log.warning("no guard is kept around reviewed people, because it would leave too few tracks")
    return unlabelled.index[always]


def _may_show(
    unlabelled: pd.DataFrame, held_out: pd.DataFrame, seconds: float
) -> "pd.Series[bool]":
    """Whole tracks that are a held-out person's own, or come within `seconds` of one of theirs.

    A tracker that loses somebody gives them a new track moments later, on this camera or the next.
    """
    near = track_names(unlabelled).isin(track_names(held_out).dropna())
    theirs, ours = held_out.dropna(subset="time"), clocks(unlabelled)
    for clock, sightings in theirs.time.groupby(clocks(theirs)):
        times = unlabelled.time[ours == clock].dropna()
        known = np.sort(sightings.to_numpy())
        first = np.searchsorted(known, times - seconds, "left")
        last = np.searchsorted(known, times + seconds, "right")
        near.loc[times.index[last > first]] = True
    return near.groupby(subject_names(unlabelled)).transform("any")


def _is_query(person: "pd.Series[str]", group: "pd.Series[str]") -> "pd.Series[bool]":
    """The first image of each group that has more; failing that, the person's first image."""
    by_group = person.groupby([person, group.fillna("")])
    chosen = (by_group.cumcount() == 0) & (by_group.transform("size") > 1)
    first = ~person.duplicated() & person.duplicated(keep=False)
    return chosen | (first & ~chosen.groupby(person).transform("any"))


def _require_enough(
    person: "pd.Series[str]", subset: "pd.Series[str]", needed: list[str], rule: Rule
) -> None:
    counts = {name: person[subset == name].nunique() for name in needed}
    if min(counts.values()) >= MIN_PEOPLE:
        return
    more = max(math.ceil((2 * MIN_PEOPLE - counts[name]) / SHARES[name]) for name in needed)
    raise ReidError(
        f"Too few people: {person.nunique()} people in {len(person)} images give "
        f"{', '.join(f'{count} for {name}' for name, count in counts.items())}, and each subset "
        f"needs {MIN_PEOPLE}. A held-out person counts only if they have a match, and "
        f"{RULES[rule]}. About {person.nunique() + more} people are needed. Add people, or "
        "assign subsets in a manifest."
    )
