"""What a source holds: its files with their labels, and what is wrong with them."""

import hashlib
import os
import time
from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from reid.data.images import Files, open_image, read_file
from reid.errors import ReidError
from reid.progress import Progress

LABELS = ["image_id", "person_id", "camera_id", "track_id", "subset", "time", "video"]
# What stands in one of our own caches in place of an image of somebody who was forgotten.
ERASED = b"Removed by reid forget."
Reader = Callable[[pd.DataFrame], Files]


class Entry(NamedTuple):
    """One image. `subset` is the one that the source gives it, if any.

    `time` is in seconds: since 1970, or else since the start of its `video`.
    """

    path: Path
    image_id: str
    person_id: str | None = None
    camera_id: str | None = None
    track_id: str | None = None
    subset: str | None = None
    time: float | None = None
    video: str | None = None


class Problem(NamedTuple):
    """`broken` files count towards the share that stops a run; a `fatal` problem stops it alone."""

    kind: str
    message: str


@dataclass
class Listing:
    """test_people: each trial's test people, where the source fixes them.
    layout: how own data was read; with several sources, how each was.
    misfits: the images whose paths do not fit that layout.
    ignored: the columns, folder levels and files that were not used.
    files: those that a manifest lists.
    """

    entries: list[Entry]
    problems: list[Problem] = field(default_factory=list)
    test_people: list[list[str]] = field(default_factory=list)
    layout: str | list[str] | None = None
    misfits: list[Entry] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.entries, columns=Entry._fields)

    def misfit_problems(self) -> list[Problem]:
        cause = f"it does not fit the layout {self.layout}"
        return [Problem("broken", f"{entry.image_id}: {cause}") for entry in self.misfits]

    def require_a_fit(self) -> None:
        if self.misfits and not self.entries:
            raise ReidError(
                f"No path fits the layout {self.layout}, such as {self.misfits[0].image_id}. "
                "Give another --layout, or list the images in a manifest."
            )


@dataclass(frozen=True)
class Contents:
    """The usable images, and a way to `read` the files of some of their rows.

    test_people: each trial's test people, where the source fixes them.
    different: pairs of digests, of images that a reviewer has told apart.
    """

    index: pd.DataFrame
    read: Reader
    test_people: list[list[str]] = field(default_factory=list)
    different: list[list[str]] = field(default_factory=list)


def read_from_disk(rows: pd.DataFrame) -> Files:
    return (([position], [Path(path).read_bytes()]) for position, path in enumerate(rows.path))


def read_entries(
    entries: list[Entry],
    known: Container[str] = (),
    settle_seconds: float = 0,
    cache: Path = Path(os.devnull),
) -> tuple[pd.DataFrame, list[Problem]]:
    """The entries that decode, with a `digest` column, and a problem for each of the rest.

    Files with a `known` digest are not decoded again. New files that changed in the last
    `settle_seconds` may still be being written, and are left out; but not those in our own `cache`.
    """
    rows, problems = [], []
    progress = Progress("reading images", len(entries))
    for entry in entries:
        progress.advance()
        try:
            data = read_file(entry.path)
            if data == ERASED:
                continue
            digest = hashlib.sha256(data).hexdigest()
            if digest not in known:
                age = abs(time.time() - entry.path.stat().st_mtime)
                if age < settle_seconds and not entry.path.is_relative_to(cache):
                    problems.append(Problem("unsettled", f"{entry.image_id}: still being written"))
                    continue
                open_image(data)
            rows.append((*entry, digest))
        except (ReidError, OSError) as error:
            problems.append(Problem("broken", f"{entry.image_id}: {error}"))
    return typed(pd.DataFrame(rows, columns=["path", *LABELS, "digest"])), problems


def typed(rows: pd.DataFrame) -> pd.DataFrame:
    """With every column of LABELS, empty if need be, and of its right type."""
    missing = {name: None for name in LABELS if name not in rows}
    kinds = dict.fromkeys([*LABELS, "digest"], "str") | {"time": "float64"}
    return rows.assign(**missing).astype(kinds)


def modification_times(paths: Iterable[Path | str]) -> list[float]:
    """0 for a file that is gone."""
    return [path.stat().st_mtime if path.exists() else 0.0 for path in map(Path, paths)]


def name_all(problems: list[Problem]) -> str:
    return "".join(f"\n  {problem.message}" for problem in problems)
