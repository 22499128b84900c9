"""All that a workspace remembers about who is who. It only grows, so two copies merge by union."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from reid.people.decisions import Decision, read_decisions
from reid.people.lineage import Lineage
from reid.storage.tables import read_header, write_frame

HELD = {"image": "str", "subset": "str", "reviewed": "bool"}
TABLES = ("sightings", "steps", "held_out")


@dataclass(frozen=True)
class History:
    """held: the reference of each `image` that was ever a held-out person's, its first `subset`,
    and whether that person came from a review.
    """

    decisions: Sequence[Decision] = ()
    lineage: Lineage = field(default_factory=Lineage)
    held: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=list(HELD)).astype(HELD)
    )

    @classmethod
    def read(cls, logs: Iterable[Path], folder: Path) -> "History":
        empty = cls()
        sightings, steps, held = (
            _read(folder / f"{name}.parquet", table)
            for name, table in zip(TABLES, empty._tables, strict=True)
        )
        return cls(read_decisions(logs), Lineage(sightings, steps), held)

    def write(self, folder: Path) -> None:
        """Without the decisions, which have their own log."""
        for name, table in zip(TABLES, self._tables, strict=True):
            write_frame(folder / f"{name}.parquet", table, {})

    def holding(self, held: pd.DataFrame) -> "History":
        both = pd.concat([self.held, held.astype(HELD)]).drop_duplicates("image")
        return History(self.decisions, self.lineage, both.sort_values("image", ignore_index=True))

    @property
    def _tables(self) -> list[pd.DataFrame]:
        return [self.lineage.sightings, self.lineage.steps, self.held]


def _read(path: Path, empty: pd.DataFrame) -> pd.DataFrame:
    if not path.exists():
        return empty
    read_header(path)
    return pd.read_parquet(path).astype(empty.dtypes.to_dict())
