"""Taking in a dataset: the checks and the split that `reid check` and the pipeline share."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from reid.data.datasets.base import Dataset
from reid.data.decisions import Decision, is_forgotten
from reid.data.hiding import hide_labels
from reid.data.identities import COLUMNS, rows_digest
from reid.data.listing import Contents, Listing, Problem, name_all, read_entries
from reid.data.splits import TEST, Split
from reid.errors import ReidError

MAX_BROKEN_SHARE = 0.01
TRACK = ["person_id", "camera_id", "track_id"]


@dataclass(frozen=True)
class Intake:
    """`different` holds pairs of digests, of images that a reviewer has told apart."""

    dataset: Dataset
    index: pd.DataFrame
    problems: list[Problem]
    listing: Listing
    different: list[list[str]]

    @property
    def official(self) -> bool:
        return self.dataset.is_official(self.index)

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
            "unlabelled": int(self.index.person_id.isna().sum()),
        }

    def facts(self) -> dict[str, Any]:
        """What data/dataset.json records."""
        return {
            "title": self.dataset.title,
            "terms": self.dataset.terms,
            "official": self.official,
            "digest": rows_digest(self.index[COLUMNS]),
            **self.counts(),
            "problems": [problem.message for problem in self.problems],
            "test_people": self.listing.test_people,
            "different": self.different,
            "ignored": self.listing.ignored,
            "places": self.dataset.places,
        }


def take_in(
    dataset: Dataset, cache: Path, known: Container[str] = (), decisions: Sequence[Decision] = ()
) -> Intake:
    """Read every file once, and gather every problem rather than stopping at the first."""
    listing, excluded = dataset.listing(cache), set(dataset.settings.exclude)
    listing.require_a_fit()
    entries = [entry for entry in listing.entries if entry.person_id not in excluded]
    if count := len(listing.entries) - len(entries):
        listing.ignored.append(f"{count} images of the people in dataset.exclude")
    readable, unreadable = read_entries(entries, known, dataset.options.settle_seconds, cache)
    forgotten = is_forgotten(readable, list(decisions), dataset.places)
    if count := forgotten.sum():
        listing.ignored.append(f"{count} images of people whom `reid forget` has removed")
    reviewed, different, conflicts = dataset.review(readable[~forgotten], list(decisions))
    index, unfit = dataset.screen(reviewed)
    problems = [*listing.problems, *listing.misfit_problems(), *unreadable, *conflicts, *unfit]
    broken = sum(problem.kind == "broken" for problem in problems)
    total = broken + len(readable)
    if broken > (0 if dataset.benchmark else MAX_BROKEN_SHARE * total):
        allowed = "a benchmark must be whole" if dataset.benchmark else "up to 1% are set aside"
        message = f"{broken} of {total} files are broken, and {allowed}. Mend or replace them."
        problems.insert(0, Problem("fatal", message))
    if index.empty and not any(problem.kind == "undetected" for problem in problems):
        problems.insert(0, Problem("fatal", "It has no usable images."))
    return Intake(dataset, index, problems, listing, different)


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
    settings, split = dataset.settings, dataset.split(contents)
    rows, name = split.rows.reset_index(drop=True), split.protocol.dataset
    if not official:
        name += "-unofficial"
    if settings.trials:
        rows = rows[rows.trial < settings.trials]
    if settings.fraction < 1:
        rows, name = dataset.reduce(rows), f"{name}-{100 * settings.fraction:g}pct"
    protocol = replace(split.protocol, dataset=name)
    on_test = settings.score_on == "test"
    needed = ["train", *TEST] if on_test else ["train", "validation"]
    _require_sound(rows, needed if rows.person_id.notna().all() else ["train"])
    if not on_test:
        protocol = replace(protocol, name=f"{protocol.name}-validation", single_shot=False)
        rows = rows[rows.subset.isin(needed)]
    split = Split(rows, protocol, dataset.published and on_test, contents.different)
    return split if settings.labels == "people" else _with_hidden_labels(split, dataset)


def _require_sound(rows: pd.DataFrame, needed: list[str]) -> None:
    if empty := [subset for subset in needed if subset not in set(rows.subset)]:
        guard = ", dataset.guard_seconds" if "reserve" in set(rows.subset) else ""
        raise ReidError(
            f"The split has no images for: {', '.join(empty)}. Check dataset.source{guard} and "
            "dataset.fraction."
        )
    tested = rows.subset.isin(TEST).groupby([rows.trial, rows.person_id]).nunique()
    if both := sorted(set(tested[tested > 1].index.get_level_values("person_id"))):
        raise ReidError(
            f"These people are in both training and test: {', '.join(both[:20])}. "
            "Use a clean copy of the dataset."
        )


def _with_hidden_labels(split: Split, dataset: Dataset) -> Split:
    learnt_from = pd.concat([split.fitting(trial) for trial in split.trials], ignore_index=True)
    tracks = dataset.tracks(learnt_from) if dataset.settings.labels == "tracks" else None
    rest = split.rows[~split.rows.subset.isin(learnt_from.subset.unique())]
    return replace(
        split, rows=pd.concat([hide_labels(learnt_from, tracks), rest], ignore_index=True)
    )
