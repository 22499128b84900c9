"""A split that stays put: a person's subset follows from their id alone."""

import math

import numpy as np
import pandas as pd

from reid.data.splits import Split, lot
from reid.errors import ReidError
from reid.protocol import GROUP_COLUMNS, RULES, Protocol

SHARES = {"train": 0.6, "validation": 0.1, "gate": 0.15, "test": 0.15}
MIN_PEOPLE = 2


def side_of(subset: "pd.Series[str]") -> "pd.Series[str]":
    return subset.replace({"query": "test", "gallery": "test"})


def person_subsets(index: pd.DataFrame) -> dict[str, str]:
    """What the manifest says, else what the id's hash says."""
    given = side_of(index.subset).groupby(index.person_id).first()
    names, bounds = list(SHARES), np.cumsum(list(SHARES.values()))[:-1]
    drawn = {p: names[np.searchsorted(bounds, lot(p, "subset"), "right")] for p in given.index}
    return drawn | given.dropna().to_dict()


def split_people(index: pd.DataFrame, rule: str) -> Split:
    rows = index.sort_values(["person_id", "digest"])
    group = rows[GROUP_COLUMNS[rule]]
    subset = rows.person_id.map(person_subsets(rows))
    scorable = group.groupby(rows.person_id).transform("nunique") > 1
    # A manifest that assigns everybody may do without validation and gate people.
    needed = ["train", "test"] if rows.subset.notna().all() else list(SHARES)
    _require_enough(rows.person_id, subset.where(scorable | (subset == "train")), needed, rule)
    side = _is_query(rows.person_id, group).map({True: "query", False: "gallery"})
    side = rows.subset.where(rows.subset.isin(["query", "gallery"]), side)
    rows = rows.assign(trial=0, subset=subset.mask(subset == "test", side))
    return Split(rows, Protocol("custom", f"cross-{rule}", rule), refit=False)


def _is_query(person: "pd.Series[str]", group: "pd.Series[str]") -> "pd.Series[bool]":
    """The first image of each group that has more; failing that, the person's first image."""
    by_group = person.groupby([person, group.fillna("")])
    chosen = (by_group.cumcount() == 0) & (by_group.transform("size") > 1)
    first = ~person.duplicated() & person.duplicated(keep=False)
    return chosen | (first & ~chosen.groupby(person).transform("any"))


def _require_enough(
    person: "pd.Series[str]", subset: "pd.Series[str]", needed: list[str], rule: str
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
