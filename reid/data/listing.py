"""What a source holds: its files with their labels, and what is wrong with them."""

import hashlib
import os
import time
from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import pandas as pd

from reid.data.images import Files, open_image, read_file
from reid.errors import ReidError
from reid.progress import Progress

LABELS = ["image_id", "person_id", "camera_id", "track_id", "subset", "time", "video"]
# What stands in one of our own caches in place of an image of somebody who was forgotten.
ERASED = b"Removed by reid forget."
Reader = Callable[[pd.DataFrame], Files]
# For each path: the size and the time of change that its file had, and its digest.
Stamps = Mapping[str, tuple[int, int, str]]


class Entry(NamedTuple):
    """One image. `subset` is the one that the source gives it, if any.

    `time` is in seconds: since 1970, or else since the start of its `video`.
    `box` is where it was in its frame, as `left,top,right,bottom`.
    `cut` names a video with the boxes and settings by which we have cropped it.
    `start` is when its video began, if that is known.
    """

    path: Path
    image_id: str
    person_id: str | None = None
    camera_id: str | None = None
    track_id: str | None = None
    subset: str | None = None
    time: float | None = None
    video: str | None = None
    box: str | None = None
    cut: str | None = None
    start: float | None = None


class Recording(NamedTuple):
    """A video of a source. Unless it is `cropped`, it is still being written, or has a fault."""

    name: str
    path: str
    modified: float
    cropped: bool


ProblemKind = Literal[
    "fatal", "broken", "camera", "conflict", "duplicate", "earlier", "lookalike", "placeholder",
    "review", "undetected", "unsettled", "video",
]  # fmt: skip


class Problem(NamedTuple):
    """`broken` files count towards the share that stops a run; a `fatal` problem stops it alone."""

    kind: ProblemKind
    message: str


@dataclass
class Listing:
    """test_people: each trial's test people, where the source fixes them.
    layout: how own data was read; with several sources, how each was.
    misfits: the images whose paths do not fit that layout.
    ignored: the columns, folder levels and files that were not used.
    notes: how boxes and times were read.
    files: those that a manifest lists.
    recordings: the source's videos, by their `cut`.
    """

    entries: list[Entry]
    problems: list[Problem] = field(default_factory=list)
    test_people: list[list[str]] = field(default_factory=list)
    layout: str | list[str] | None = None
    misfits: list[Entry] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: set[Path] = field(default_factory=set)
    recordings: dict[str, Recording] = field(default_factory=dict)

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
    stamps: Stamps | None = None,
    known: Container[str] = (),
    settle_seconds: float = 0,
    cache: Path = Path(os.devnull),
) -> tuple[pd.DataFrame, list[Problem]]:
    """The entries that decode, with `digest`, `size` and `mtime_ns`; and a problem for each other.

    A file that still has its stamp is not read, and one with a `known` digest is not decoded. New
    files that changed in the last `settle_seconds` may still be being written, and are left out;
    but not those in our own `cache`.
    """
    rows, problems, stamps = [], [], stamps or {}
    progress = Progress("reading images", len(entries))
    for entry in entries:
        progress.advance()
        try:
            stamp = _stamp(entry.path)
            if (earlier := stamps.get(str(entry.path))) and earlier[:2] == stamp:
                rows.append((*entry, *earlier))
                continue
            data = read_file(entry.path)
            if data == ERASED:
                continue
            digest = hashlib.sha256(data).hexdigest()
            if digest not in known:
                age = abs(time.time() - stamp[1] / 1e9)
                if age < settle_seconds and not entry.path.is_relative_to(cache):
                    problems.append(Problem("unsettled", f"{entry.image_id}: still being written"))
                    continue
                open_image(data)
            rows.append((*entry, *stamp, digest))
        except (ReidError, OSError) as error:
            problems.append(Problem("broken", f"{entry.image_id}: {error}"))
    found = pd.DataFrame(rows, columns=[*Entry._fields, "size", "mtime_ns", "digest"])
    kinds = {"box": "str", "cut": "str", "start": "float64", "size": "int64", "mtime_ns": "int64"}
    return typed(found).astype(kinds), problems


def stamps_of(rows: pd.DataFrame) -> Stamps:
    """Of rows that `read_entries` has given."""
    paths, *stamps = (rows[name].tolist() for name in ("path", "size", "mtime_ns", "digest"))
    return dict(zip(map(str, paths), zip(*stamps, strict=True), strict=True))


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise ReidError("there is no such file") from None
    return status.st_size, status.st_mtime_ns


def typed(rows: pd.DataFrame) -> pd.DataFrame:
    """With every column of LABELS, empty if need be, and of its right type."""
    missing = {name: None for name in LABELS if name not in rows}
    kinds = dict.fromkeys([*LABELS, "digest"], "str") | {"time": "float64"}
    return rows.assign(**missing).astype(kinds)


def erase_copies(paths: Iterable[Path | str], cache: Path) -> None:
    """Of those files that are in our own `cache`.

    A manifest may still list one, and a crop would be cut again, so a note stays in its place.
    """
    for path in map(Path, paths):
        if path.is_relative_to(cache) and path.is_file():
            path.unlink()
            path.write_bytes(ERASED)


def is_erased(path: Path) -> bool:
    return path.is_file() and path.stat().st_size == len(ERASED) and path.read_bytes() == ERASED


def modification_times(paths: Iterable[Path | str]) -> list[float]:
    """0 for a file that is gone."""
    return [path.stat().st_mtime if path.exists() else 0.0 for path in map(Path, paths)]


def name_all(problems: list[Problem]) -> str:
    return "".join(f"\n  {problem.message}" for problem in problems)
