"""The split table: which image serves what purpose, in each trial."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pandas as pd

from reid.data.listing import typed
from reid.data.protocol import GROUP_COLUMNS, Protocol
from reid.storage.tables import read_header, write_frame

TEST = ("query", "gallery")
FITTING = ("train", "validation")
VALIDATION_SHARE = 0.2
MIN_PEOPLE = 2
# The id of a person whom a reviewer has made of tracks starts so.
REVIEWED = "reviewed-"
COLUMNS = [
    "trial",
    "image_id",
    "subset",
    "person_id",
    "camera_id",
    "track_id",
    "digest",
    "time",
    "video",
]


@dataclass(frozen=True)
class Split:
    """refit: whether a final model may also train on the validation people, as on a benchmark.
    different: pairs of digests, of images that a reviewer has told apart.
    """

    rows: pd.DataFrame
    protocol: Protocol
    refit: bool = False
    different: list[list[str]] = field(default_factory=list)

    @property
    def trials(self) -> list[int]:
        return sorted(set(self.rows.trial))

    def select(self, trial: int, subsets: Iterable[str] | None = None) -> pd.DataFrame:
        rows = self.rows[self.rows.trial == trial]
        chosen = rows if subsets is None else rows[rows.subset.isin(list(subsets))]
        return chosen.reset_index(drop=True)

    def fitting(self, trial: int, refit: bool | None = None) -> pd.DataFrame:
        """The images that a final model may learn from. A `refit` of False can only narrow them."""
        return self.select(trial, FITTING if self.refit and refit is not False else ["train"])

    @property
    def scored_subsets(self) -> tuple[str, ...]:
        return ("validation",) if self.protocol.name.endswith("-validation") else TEST

    def people_with_a_match(self, subsets: Iterable[str]) -> int:
        """How many labelled people of the first trial are seen in two groups, such as cameras."""
        groups = self.select(0, subsets).groupby("person_id")[GROUP_COLUMNS[self.protocol.rule]]
        return int((groups.nunique() > 1).sum())

    @property
    def can_score(self) -> bool:
        """A split that is all labelled has been checked for enough people when it was made."""
        return (
            all_labelled(self.rows) or self.people_with_a_match(self.scored_subsets) >= MIN_PEOPLE
        )

    @property
    def supports_the_baseline(self) -> bool:
        """Whether there are labelled people for a metric learner to learn from and be scored on."""
        if all_labelled(self.rows):
            return True
        return self.can_score and self.people_with_a_match(["train"]) >= MIN_PEOPLE

    def write(self, path: Path) -> None:
        # Ordered by content, so that no result depends on how the files were named or laid out.
        rows = self.rows[COLUMNS].sort_values(["trial", "person_id", "digest", "image_id"])
        header = {"protocol": asdict(self.protocol), "refit": self.refit}
        write_frame(path, rows, header | {"different": self.different})

    @classmethod
    def read(cls, path: Path) -> "Split":
        header = read_header(path)
        protocol, different = Protocol(**header["protocol"]), header.get("different", [])
        return cls(typed(pd.read_parquet(path)), protocol, header["refit"], different)


def is_reviewed(people: "pd.Series[str]") -> "pd.Series[bool]":
    return people.astype("str").str.startswith(REVIEWED)


def all_labelled(rows: pd.DataFrame) -> bool:
    """By the source. A review may have linked every track, and still have found few people."""
    return bool((rows.person_id.notna() & ~is_reviewed(rows.person_id)).all())


def hash_fraction(name: str, purpose: str) -> float:
    """A number in [0, 1) that depends on nothing but the name and the purpose."""
    return int.from_bytes(hashlib.sha256(f"{purpose}:{name}".encode()).digest()[:6]) / 2**48


def hashed_sample(names: Iterable[str], share: float, purpose: str) -> list[str]:
    ordered = sorted(set(names), key=lambda name: hash_fraction(name, purpose))
    return ordered[: round(share * len(ordered))]


def with_validation(rows: pd.DataFrame, trial: int = 0) -> pd.DataFrame:
    """One trial of a benchmark, with a fifth of its training people marked for validation."""
    training = rows.subset == "train"
    people = hashed_sample(rows.person_id[training], VALIDATION_SHARE, f"validation {trial}")
    subset = rows.subset.mask(training & rows.person_id.isin(people), "validation")
    return rows.assign(trial=trial, subset=subset)


def two_view_trials(
    index: pd.DataFrame, test_people: list[list[str]], is_query: "pd.Series[bool]"
) -> pd.DataFrame:
    """Trials that train on everyone who is not tested, and query one view against the other."""
    side = is_query.map({True: "query", False: "gallery"})
    trials = []
    for number, people in enumerate(test_people):
        subset = side.where(index.person_id.isin(people), "train")
        trials.append(with_validation(index.assign(subset=subset), number))
    return pd.concat(trials)
