"""The split table: which image serves what purpose, in each trial."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa

from reid.protocol import Protocol
from reid.tables import read_header, write_table

TEST = ("query", "gallery")
FITTING = ("train", "validation")
VALIDATION_SHARE = 0.2
COLUMNS = ["trial", "image_id", "subset", "person_id", "camera_id", "track_id", "digest"]


@dataclass(frozen=True)
class Split:
    """`refit`: whether a final model may also train on the validation people, as on a benchmark."""

    rows: pd.DataFrame
    protocol: Protocol
    refit: bool

    @property
    def trials(self) -> list[int]:
        return sorted(set(self.rows.trial))

    def select(self, trial: int, subsets: Iterable[str]) -> pd.DataFrame:
        chosen = (self.rows.trial == trial) & self.rows.subset.isin(list(subsets))
        return self.rows[chosen].reset_index(drop=True)

    def fitting(self, trial: int) -> pd.DataFrame:
        """The images that a final model may learn from."""
        return self.select(trial, FITTING if self.refit else ["train"])

    def write(self, path: Path) -> None:
        # Ordered by content, so that no result depends on how the files were named or laid out.
        rows = self.rows[COLUMNS].sort_values(["trial", "person_id", "digest", "image_id"])
        header = {"protocol": asdict(self.protocol), "refit": self.refit}
        write_table(path, pa.Table.from_pandas(rows, preserve_index=False), header)

    @classmethod
    def read(cls, path: Path) -> "Split":
        header = read_header(path)
        return cls(pd.read_parquet(path), Protocol(**header["protocol"]), header["refit"])


def lot(name: str, purpose: str) -> float:
    """A number in [0, 1) that depends on nothing but the name and the purpose."""
    return int.from_bytes(hashlib.sha256(f"{purpose}:{name}".encode()).digest()[:6]) / 2**48


def first_by_lot(names: Iterable[str], share: float, purpose: str) -> list[str]:
    ordered = sorted(set(names), key=lambda name: lot(name, purpose))
    return ordered[: round(share * len(ordered))]


def with_validation(rows: pd.DataFrame, trial: int = 0) -> pd.DataFrame:
    """One trial of a benchmark, with a fifth of its training people marked for validation."""
    training = rows.subset == "train"
    people = first_by_lot(rows.person_id[training], VALIDATION_SHARE, f"validation {trial}")
    subset = rows.subset.mask(training & rows.person_id.isin(people), "validation")
    return rows.assign(trial=trial, subset=subset)


def two_view_trials(
    index: pd.DataFrame, test_people: list[list[str]], is_query: "pd.Series[bool]"
) -> pd.DataFrame:
    """Trials that train on everyone who is not tested, and query one view against the other."""
    side = is_query.map({True: "query", False: "gallery"})
    return pd.concat(
        with_validation(index.assign(subset=side.where(index.person_id.isin(people), "train")), n)
        for n, people in enumerate(test_people)
    )
