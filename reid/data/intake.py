"""Taking in a dataset: the checks and the split that `reid check` and the pipeline share."""

from collections.abc import Container
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from reid.data.datasets import DATASETS
from reid.data.datasets.base import Dataset
from reid.data.listing import Contents, Listing, Problem, name_all, read_entries
from reid.data.settings import DatasetSettings
from reid.data.splits import TEST, Split
from reid.errors import ReidError
from reid.suggestions import require_choice

MAX_BROKEN_SHARE = 0.01
TRACK = ["person_id", "camera_id", "track_id"]


@dataclass(frozen=True)
class Intake:
    index: pd.DataFrame
    problems: list[Problem]
    listing: Listing
    official: bool

    def require_usable(self) -> None:
        if any(problem.kind == "fatal" for problem in self.problems):
            raise ReidError(f"The dataset cannot be used:{name_all(self.problems)}")

    def counts(self) -> dict[str, Any]:
        by_person = self.index.groupby("person_id").size()
        return {
            "images": len(self.index),
            "people": len(by_person),
            "cameras": self.index.camera_id.nunique(),
            "tracks": self.index.dropna(subset="track_id").groupby(TRACK, dropna=False).ngroups,
            "singletons": int((by_person == 1).sum()),
        }


def open_dataset(settings: DatasetSettings) -> Dataset:
    require_choice("dataset.name", settings.name, DATASETS)
    return DATASETS[settings.name](settings)


def recognise(root: Path) -> str:
    """The benchmark whose top-level layout a folder has, at any depth of wrapping, or `custom`."""
    while root.is_dir():
        for name, dataset in DATASETS.items():
            if dataset.is_in(root):
                return name
        folders = [path for path in root.iterdir() if path.is_dir() and path.name[0] not in "._"]
        if len(folders) != 1:
            break
        root = folders[0]
    return "custom"


def take_in(
    dataset: Dataset, cache: Path, known: Container[str] = (), settle_seconds: float = 0
) -> Intake:
    """Read every file once, and gather every problem rather than stopping at the first."""
    listing, excluded = dataset.listing(cache), set(dataset.settings.exclude)
    listing.require_labels()
    entries = [entry for entry in listing.entries if entry.person_id not in excluded]
    if count := len(listing.entries) - len(entries):
        listing.ignored.append(f"{count} images of the people in dataset.exclude")
    readable, unreadable = read_entries(entries, known, settle_seconds)
    index, unfit = dataset.screen(readable)
    problems = [*listing.problems, *listing.misfit_problems(), *unreadable, *unfit]
    broken = sum(problem.kind == "broken" for problem in problems)
    total = broken + len(readable)
    if broken > (0 if dataset.benchmark else MAX_BROKEN_SHARE * total):
        allowed = "a benchmark must be whole" if dataset.benchmark else "up to 1% are set aside"
        message = f"{broken} of {total} files are broken, and {allowed}. Mend or replace them."
        problems.insert(0, Problem("fatal", message))
    if index.empty:
        problems.insert(0, Problem("fatal", "It has no usable images."))
    return Intake(index, problems, listing, dataset.is_official(index))


def reading_text(layout: str | list[str] | None, rows: pd.DataFrame, ignored: list[str]) -> str:
    """How a source was read, with a few rows from across it."""
    lines = [f"Layout: {', '.join(layout) if isinstance(layout, list) else layout}"]
    for _, row in rows.iloc[:: max(len(rows) // 3, 1)].head(3).iterrows():
        labels = row[[*TRACK, "subset"]].dropna().items()
        words = ", ".join(f"{str(name).removesuffix('_id')} {value}" for name, value in labels)
        lines.append(f"  {row.image_id}: {words or 'no labels'}")
    return "\n".join(lines + [f"Not used: {note}" for note in ignored])


def make_split(dataset: Dataset, contents: Contents, official: bool) -> Split:
    """The dataset's split, under a name that admits every departure from the official one."""
    settings = dataset.settings
    split = dataset.split(contents)
    rows = split.rows.reset_index(drop=True)
    name = split.protocol.dataset + ("" if official else "-unofficial")
    if settings.trials:
        rows = rows[rows.trial < settings.trials]
    if settings.fraction < 1:
        rows, name = dataset.reduce(rows), f"{name}-{100 * settings.fraction:g}pct"
    protocol = replace(split.protocol, dataset=name)
    needed = ["train", *TEST] if settings.score_on == "test" else ["train", "validation"]
    if empty := [subset for subset in needed if subset not in set(rows.subset)]:
        raise ReidError(
            f"The split has no images for: {', '.join(empty)}. Check dataset.source and "
            "dataset.fraction."
        )
    tested = rows.subset.isin(TEST).groupby([rows.trial, rows.person_id]).nunique()
    if both := sorted(set(tested[tested > 1].index.get_level_values("person_id"))):
        raise ReidError(
            f"These people are in both training and test: {', '.join(both[:20])}. "
            "Use a clean copy of the dataset."
        )
    if settings.score_on == "test":
        return Split(rows, protocol, split.refit)
    protocol = replace(protocol, name=f"{protocol.name}-validation", single_shot=False)
    return Split(rows[rows.subset.isin(needed)], protocol, refit=False)
