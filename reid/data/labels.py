"""Who counts as a match for whom."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid.arrays import Ints
from reid.data.protocol import GROUP_COLUMNS, Rule


@dataclass(frozen=True)
class Labels:
    """Integer codes. Another image of the query's person is a match only if both are known to be
    from different groups (cameras, say); otherwise it is ignored. A group of -1 is unknown.
    """

    person: Ints
    group: Ints

    @classmethod
    def of(cls, rows: pd.DataFrame, rule: Rule) -> "Labels":
        """Codes for a table's rows. An image of nobody is a person of its own."""
        person = pd.factorize(rows.person_id, sort=True)[0]
        person = np.where(person < 0, -1 - np.arange(len(rows)), person)
        return cls(person, pd.factorize(rows[GROUP_COLUMNS[rule]], sort=True)[0])

    def __getitem__(self, rows: NDArray[Any]) -> "Labels":
        return Labels(self.person[rows], self.group[rows])

    def against(self, gallery: "Labels") -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Masks (N, G) of the same person's images, and of the matches among them."""
        same = self.person[:, None] == gallery.person
        return same, same & groups_differ(self.group[:, None], gallery.group)


def groups_differ(ours: Ints, theirs: Ints) -> NDArray[np.bool_]:
    differ: NDArray[np.bool_] = (ours != theirs) & (ours >= 0) & (theirs >= 0)
    return differ


@dataclass(frozen=True)
class Matches:
    """Query i's matches are gallery[start[i]:start[i + 1]]."""

    start: Ints
    gallery: Ints

    @classmethod
    def between(cls, query: Labels, gallery: Labels) -> "Matches":
        order = np.argsort(gallery.person, kind="stable")
        low = np.searchsorted(gallery.person[order], query.person, "left")
        high = np.searchsorted(gallery.person[order], query.person, "right")
        owner = np.repeat(np.arange(len(low)), high - low)
        found = order[np.arange(len(owner)) + np.repeat(high - np.cumsum(high - low), high - low)]
        keep = groups_differ(query.group[owner], gallery.group[found])
        return cls(np.searchsorted(owner[keep], np.arange(len(low) + 1)), found[keep])

    @property
    def owner(self) -> Ints:
        return np.repeat(np.arange(len(self.start) - 1), np.diff(self.start))
