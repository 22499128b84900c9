"""Taking in a dataset: what `reid check`, the pipeline, nights and `api.fit` all do with a source.

Nothing here writes to the record. `reid.record.archive` stores the outcome.
"""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from reid.data.datasets.base import Dataset
from reid.data.identities import COLUMNS, rows_digest
from reid.data.image_table import ImageTable
from reid.data.images import Files
from reid.data.listing import Contents, Listing, Problem, Recording, Stamps, name_all, read_entries
from reid.data.sources.archives import is_at_hand
from reid.data.splits import is_reviewed
from reid.data.times import time_text
from reid.data.tracks import FIRST_DATE
from reid.errors import ReidError
from reid.people.history import History
from reid.people.holding import held_out_images
from reid.people.identifying import People, identify
from reid.record.facts import Counts, DatasetFacts
from reid.record.state import Cut, Reading, Record, recorded
from reid.storage.digests import digest_of
from reid.storage.tables import among

log = logging.getLogger(__name__)
MAX_BROKEN_SHARE = 0.01
TRACK = ["person_id", "camera_id", "track_id"]


@dataclass(frozen=True)
class Past:
    """What a workspace knows before it reads its source. Without a workspace, that is nothing."""

    record: Record = field(default_factory=Record)
    history: History = field(default_factory=History)
    stamps: Stamps = field(default_factory=dict)


@dataclass(frozen=True)
class Intake:
    """record, history: as they are after this reading.
    read: the rows that were read from the source, with their `path`. None if it is not at hand.
    files: the source's videos, boxes and frames.
    index: the images that are fit to use, with who they show.
    """

    dataset: Dataset
    record: Record
    history: History
    read: pd.DataFrame | None
    files: set[Path]
    people: People
    index: pd.DataFrame
    problems: list[Problem]

    @property
    def official(self) -> bool:
        return self.dataset.is_official(self.index)

    def require_usable(self) -> None:
        if is_fatal(self.problems):
            raise ReidError(f"The dataset cannot be used:{name_all(self.problems)}")

    def contents(self, stored: ImageTable | None = None) -> Contents:
        """An image is read from the source if it is there, and else from those `stored`."""
        paths = (
            dict(zip(self.read.digest, self.read.path, strict=True))
            if self.read is not None
            else {}
        )

        def read(rows: pd.DataFrame) -> Files:
            there = among(rows.digest, list(paths)).to_numpy()
            for position in np.flatnonzero(there).tolist():
                yield [position], [paths[rows.digest.iloc[position]].read_bytes()]
            for positions, files in stored.read(rows[~there]) if stored else ():
                yield np.flatnonzero(~there)[positions].tolist(), files

        return Contents(self.index, read, self.record.reading.test_people, self.people.different)

    def counts(self) -> Counts:
        by_person = self.index.groupby("person_id").size()
        return {
            "images": len(self.index),
            "people": len(by_person),
            "cameras": self.index.camera_id.nunique(),
            "tracks": self.index.dropna(subset="track_id").groupby(TRACK, dropna=False).ngroups,
            "singletons": int((by_person == 1).sum()),
            "unlabelled": int(self.index.person_id.isna().sum()),
            "reviewed": int(is_reviewed(by_person.index.to_series()).sum()),
        }

    def facts(self) -> DatasetFacts:
        """What data/dataset.json records."""
        outcomes = ("applied", "contradicted", "unplaced")
        return {
            "title": self.dataset.title,
            "terms": self.dataset.terms,
            "official": self.official,
            "digest": rows_digest(self.index[COLUMNS]),
            **self.counts(),
            "problems": [problem.message for problem in self.problems],
            "decisions": {name: len(getattr(self.people, name)) for name in outcomes},
            "test_people": self.record.reading.test_people,
            "different": self.people.different,
            "ignored": self.record.reading.ignored,
            "places": self.record.locations,
        }


def take_in(dataset: Dataset, cache: Path, past: Past | None = None) -> Intake:
    """Read every new file once, and gather every problem rather than stopping at the first."""
    past, read, files = past or Past(), None, set[Path]()
    record, history = past.record, past.history
    if is_away(dataset, cache, record):
        log.warning("the source is not here, so the workspace's own record stands in for it")
    else:
        listings = list_sources(dataset, cache, record)
        read, record = _read(dataset, listings, cache, past)
        files = files.union(*(listing.files for listing in listings))
        history = replace(history, lineage=history.lineage.following(past.record.rows, record.rows))
        if past.record.reading.layout not in (None, record.reading.layout):
            # Under another layout the ids mean something else, and were drawn for nobody.
            history = replace(history, held=history.held[history.held.reviewed])
    record, history, count = without_forgotten(record, history)
    if count:
        record.reading.ignored.append(f"{count} images of people whom `reid forget` has removed")
    record = record.without(record.expired(dataset.settings.keep_days))

    rows = record.current()
    people = People(rows) if dataset.benchmark else identify(rows, history)
    index, unfit = dataset.screen(people.rows)
    problems = [*record.reading.problems, *people.problems, *unfit]
    if index.empty and not any(problem.kind == "undetected" for problem in problems):
        problems.insert(0, Problem("fatal", "It has no usable images."))
    if not dataset.benchmark and not is_fatal(problems):
        history = history.holding(held_out_images(index))
    return Intake(dataset, record, history, read, files, people, index, problems)


def is_fatal(problems: Iterable[Problem]) -> bool:
    return any(problem.kind == "fatal" for problem in problems)


def without_forgotten(record: Record, history: History) -> tuple[Record, History, int]:
    """Their sightings are kept, by which a track is known again when it is cut anew."""
    forgotten = record.forgotten(history)
    lineage = history.lineage.remembering(record.rows[forgotten])
    return record.without(forgotten), replace(history, lineage=lineage), int(forgotten.sum())


def reading_settings(dataset: Dataset) -> str:
    settings = dataset.settings
    names = [Path(name).name for name in [*settings.sources, settings.splits or ""]]
    chosen = settings.model_dump(include={"name", "layout", "exclude", "protocol", "timezone"})
    video = dataset.options.video
    return digest_of([names, chosen, video.model_dump() | {"detector": Path(video.detector).name}])


def is_away(dataset: Dataset, cache: Path, record: Record) -> bool:
    """Whether this record was made from these sources, and one is not on this machine."""
    sources = dataset.settings.sources or ([dataset.url] if dataset.url else [])
    at_hand = all(map(is_at_hand, sources, (cache / name for name in dataset.prefixes)))
    return not at_hand and record.reading.settings == reading_settings(dataset)


def list_sources(dataset: Dataset, cache: Path, record: Record) -> list[Listing]:
    """This crops the videos whose crops the record does not have."""
    stored = frozenset(name for name, cut in record.cuts.items() if not cut.deleted)
    options = replace(dataset.options, stored=stored, had_videos=bool(record.cuts))
    listings = type(dataset)(dataset.settings, options).listings(cache)
    for listing in listings:
        listing.require_a_fit()
    return listings


def _read(
    dataset: Dataset, listings: list[Listing], cache: Path, past: Past
) -> tuple[pd.DataFrame, Record]:
    known, excluded = set(past.record.rows.digest.tolist()), set(dataset.settings.exclude)
    parts, sources, prefixes = [], dict(past.record.sources), dict[str, str]()
    for listing, place, prefix in zip(listings, dataset.locations, dataset.prefixes, strict=True):
        entries = [e for e in listing.entries if f"{prefix}{e.person_id}" not in excluded]
        if count := len(listing.entries) - len(entries):
            listing.ignored.append(f"{count} images of the people in dataset.exclude")
        settle_seconds = dataset.options.settle_seconds
        rows, unreadable = read_entries(entries, past.stamps, known, settle_seconds, cache)
        listing.problems += unreadable
        others = set(dataset.locations) - {place}
        taken = {
            *prefixes,
            *(name for name in sources if name != place and others & {*sources[name]}),
        }
        name = _name_of(place, rows, listing, past.record, taken)
        sources[name], prefixes[name] = list(dict.fromkeys([*sources.get(name, []), place])), prefix
        parts.append(rows.assign(source=name))
    read = recorded(pd.concat(parts))
    recordings = {cut: found for listing in listings for cut, found in listing.recordings.items()}
    kept, cuts = _archived(past.record, read, recordings)
    reading = Reading.of(listings, prefixes, reading_settings(dataset))
    _limit_broken(dataset, reading.problems, len(read) + len(kept))
    return read, Record(recorded(pd.concat([kept, read])), sources, cuts, reading)


def _name_of(
    place: str, rows: pd.DataFrame, listing: Listing, record: Record, taken: set[str]
) -> str:
    """A source in a new place is one that has moved, if it shares an image or a video with it."""
    for name, locations in record.sources.items():
        if place in locations and name not in taken:
            return name
    videos = [recording.name for recording in listing.recordings.values()]
    old = record.rows[~record.rows.source.isin(taken)]
    shared = among(old.digest, rows.digest) | old.video.isin(videos)
    return next(iter(old.source[shared | old.cut.isin(list(listing.recordings))]), place)


def _archived(
    record: Record, read: pd.DataFrame, recordings: dict[str, Recording]
) -> tuple[pd.DataFrame, dict[str, Cut]]:
    """The earlier crops that stay: all but those whose video has been cut anew."""
    cuts, old = (
        {},
        record.rows[record.rows.cut.notna() & ~record.rows.cut.isin(read.cut.dropna().unique())],
    )
    there = {recording.name for recording in recordings.values()}
    cropped = {recording.name for recording in recordings.values() if recording.cropped}
    superseded = _superseded(old, read)
    for name, cut in record.cuts.items():
        if name not in recordings and name not in superseded and cropped.isdisjoint(cut.names):
            cuts[name] = replace(cut, deleted=there.isdisjoint(cut.names))
    for name, found in recordings.items():
        if found.cropped:
            earlier = record.cuts.get(name, Cut([], found.modified))
            cuts[name] = Cut(list(dict.fromkeys([*earlier.names, found.name])), earlier.modified)
    old = old[old.cut.isin(list(cuts))]
    # A recorder may write each week's video under the same name.
    taken = old.cut.isin(old.cut[among(_paths(old), _paths(read[read.cut.notna()]))])
    renamed = (
        old.camera_id + "/" + old.video + "/" + old.image_id.str.replace(".*/", "", regex=True)
    )
    return old.assign(image_id=old.image_id.mask(taken, renamed)), cuts


def _superseded(old: pd.DataFrame, read: pd.DataFrame) -> set[str]:
    """The cuts of videos that have grown, or were replaced by another copy of the same footage."""
    new = read[read.cut.notna()]
    old = old[among(_paths(old), _paths(new))]
    span = new.time.where(new.time > FIRST_DATE).groupby(_paths(new)).agg(["min", "max"])
    span = span.loc[_paths(old).tolist()].set_axis(old.index)
    within = old.time.between(span["min"], span["max"])
    return set(old.cut[within | among(old.digest, new.digest)])


def _paths(crops: pd.DataFrame) -> "pd.Series[str]":
    """Of their videos."""
    return crops.source + "/" + crops.image_id.str.replace("/[^/]*$", "", regex=True)


def _limit_broken(dataset: Dataset, problems: list[Problem], readable: int) -> None:
    broken = sum(problem.kind == "broken" for problem in problems)
    total = broken + readable
    if broken > (0 if dataset.benchmark else MAX_BROKEN_SHARE * total):
        allowed = "a benchmark must be whole" if dataset.benchmark else "up to 1% are set aside"
        message = f"{broken} of {total} files are broken, and {allowed}. Mend or replace them."
        problems.insert(0, Problem("fatal", message))


def reading_text(reading: Reading | Listing, rows: pd.DataFrame, zone: str) -> str:
    """How a source was read, with a few rows from across it."""
    layout = reading.layout
    lines = [f"Layout: {', '.join(layout) if isinstance(layout, list) else layout}"]
    for _, row in rows.iloc[:: max(len(rows) // 3, 1)].head(3).iterrows():
        labels = row[[*TRACK, "subset"]].dropna().items()
        words = [f"{str(name).removesuffix('_id')} {value}" for name, value in labels]
        words += [f"at {time_text(row.time, zone)}"] if pd.notna(row.time) else []
        lines.append(f"  {row.image_id}: {', '.join(words) or 'no labels'}")
    if len(dates := rows.time[rows.time > FIRST_DATE]):
        span = f"from {time_text(dates.min(), zone)} to {time_text(dates.max(), zone)}"
        lines.append(f"Dates: of {len(dates)} images, {span}. Those without a zone are in {zone}.")
    return "\n".join([*lines, *reading.notes, *(f"Not used: {note}" for note in reading.ignored)])
