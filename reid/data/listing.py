"""What a source holds: its files with their labels, and what is wrong with them."""

import hashlib
import time
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from reid.data.images import open_image, read_file
from reid.errors import ReidError
from reid.progress import Progress

LABELS = ["image_id", "person_id", "camera_id", "track_id", "subset"]


class Entry(NamedTuple):
    """One image. `subset` is the one that the source gives it, if any."""

    path: Path
    image_id: str
    person_id: str | None = None
    camera_id: str | None = None
    track_id: str | None = None
    subset: str | None = None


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

    def require_labels(self) -> None:
        nameless = [entry for entry in self.entries if entry.person_id is None]
        if nameless or (self.misfits and not self.entries):
            raise ReidError(
                f"Nothing says who is shown in {(nameless or self.misfits)[0].image_id} under the "
                f"layout {self.layout}. Put the images in a folder for each person, list them in "
                "a manifest, or give a --layout with {person} in it."
            )


@dataclass(frozen=True)
class Contents:
    """The usable images. `read` takes image ids and yields their positions and files."""

    index: pd.DataFrame
    test_people: list[list[str]]
    read: Callable[[Iterable[str]], Iterator[tuple[list[int], list[bytes]]]]

    @classmethod
    def on_disk(cls, index: pd.DataFrame, test_people: list[list[str]]) -> "Contents":
        paths = dict(zip(index.image_id, index.path, strict=True))
        return cls(
            index,
            test_people,
            lambda ids: (([n], [paths[name].read_bytes()]) for n, name in enumerate(ids)),
        )


def read_entries(
    entries: list[Entry], known: Container[str] = (), settle_seconds: float = 0
) -> tuple[pd.DataFrame, list[Problem]]:
    """The entries that decode, with a `digest` column, and a problem for each of the rest.

    Files with a `known` digest are not decoded again. New files that changed in the last
    `settle_seconds` may still be being written, and are left out.
    """
    rows, problems = [], []
    progress = Progress("reading images", len(entries))
    for entry in entries:
        progress.advance()
        try:
            data = read_file(entry.path)
            digest = hashlib.sha256(data).hexdigest()
            if digest not in known:
                if abs(time.time() - entry.path.stat().st_mtime) < settle_seconds:
                    problems.append(Problem("unsettled", f"{entry.image_id}: still being written"))
                    continue
                open_image(data)
            rows.append((*entry, digest))
        except (ReidError, OSError) as error:
            problems.append(Problem("broken", f"{entry.image_id}: {error}"))
    frame = pd.DataFrame(rows, columns=["path", *LABELS, "digest"])
    return frame.astype(dict.fromkeys([*LABELS, "digest"], "str")), problems


def name_all(problems: list[Problem]) -> str:
    return "".join(f"\n  {problem.message}" for problem in problems)
