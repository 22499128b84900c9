"""The record: every image that was taken in, with the labels that its source gives it.

The source is an inbox, and the record is the archive. An image that is deleted from a folder of
crops or from a manifest was deleted on purpose, and goes. A video that is deleted was the
recorder's doing, so its crops stay until they are `dataset.keep_days` old.
"""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from reid.data.listing import LABELS, Listing, Problem, typed
from reid.data.tracks import FIRST_DATE
from reid.people.forgotten import is_forgotten
from reid.people.history import History
from reid.storage.digests import digest_of
from reid.storage.tables import among, read_header, write_frame

HOUR = 60 * 60
DAY = 24 * HOUR
ORIGIN = {"box": "str", "cut": "str", "start": "float64", "source": "str"}
COLUMNS = [*LABELS, "digest", *ORIGIN]
PREFIXED = ("image_id", "person_id", "camera_id", "track_id", "video")


@dataclass(frozen=True)
class Cut:
    """One cropping of a video, under all the `names` that the video has had."""

    names: list[str]
    modified: float
    deleted: bool = False


@dataclass(frozen=True)
class Reading:
    """How the sources were last read.

    settings: a digest of the settings that decide it, without the folders that the sources are in.
    prefixes: for each source that was read, what its ids start with.
    """

    settings: str = ""
    prefixes: dict[str, str] = field(default_factory=dict)
    layout: str | list[str] | None = None
    ignored: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    test_people: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, listings: list[Listing], prefixes: Mapping[str, str], settings: str) -> "Reading":
        reading = cls(settings, dict(prefixes), listings[0].layout, [], [], listings[0].test_people)
        for listing, prefix in zip(listings, prefixes.values(), strict=True):
            name = prefix.replace("/", ": ")
            problems = listing.problems + listing.misfit_problems()
            reading.problems.extend(Problem(p.kind, name + p.message) for p in problems)
            reading.notes.extend(name + note for note in listing.notes)
            reading.ignored.extend(name + note for note in listing.ignored)
        if any(prefixes.values()):
            return replace(reading, layout=[str(listing.layout) for listing in listings])
        return reading


def recorded(rows: pd.DataFrame) -> pd.DataFrame:
    """With each of the record's columns, empty if need be, and of its right type."""
    rows = typed(rows).assign(**{name: None for name in ORIGIN if name not in rows})
    return rows.astype(ORIGIN).reset_index(drop=True)


@dataclass(frozen=True)
class Record:
    """rows: a row's `source` is a name that lasts, and its `cut` is set if we cut it from video.
    sources: for each name, the digests of all locations at which that source has been.
    """

    rows: pd.DataFrame = field(default_factory=lambda: recorded(pd.DataFrame(columns=["digest"])))
    sources: dict[str, list[str]] = field(default_factory=dict)
    cuts: dict[str, Cut] = field(default_factory=dict)
    reading: Reading = field(default_factory=Reading)

    @classmethod
    def read(cls, path: Path) -> "Record":
        if not path.exists():
            return cls()
        header = read_header(path)
        cuts = {name: Cut(**fields) for name, fields in header["cuts"].items()}
        problems = [Problem(*problem) for problem in header["reading"]["problems"]]
        reading = Reading(**header["reading"] | {"problems": problems})
        return cls(recorded(pd.read_parquet(path)), header["sources"], cuts, reading)

    def write(self, path: Path) -> None:
        """The header's `state` is a digest of all the rest."""
        rows = self.rows[COLUMNS].sort_values(["source", "image_id"])
        header: dict[str, Any] = {"sources": self.sources, "reading": asdict(self.reading)}
        header["cuts"] = {name: asdict(self.cuts[name]) for name in sorted(self.cuts)}
        content = int(pd.util.hash_pandas_object(rows, index=False, categorize=False).sum())
        write_frame(path, rows, header | {"state": digest_of([header, content])})

    def without(self, unwanted: "pd.Series[bool]") -> "Record":
        return replace(self, rows=self.rows[~unwanted].reset_index(drop=True))

    def merged_with(self, theirs: "Record", came: "pd.Series[bool]") -> "Record":
        """With a record that was pulled or checked out, some of whose images `came`.

        Its rows replace ours, but we lose no video: our crops give way only to a whole other cut.
        """
        whole = set(theirs.rows.cut[came].dropna()) - set(theirs.rows.cut[~came].dropna())
        replaced = {name for key in whole for name in theirs.cuts[key].names}
        cuts = {
            k: cut for k, cut in self.cuts.items() if k in whole or replaced.isdisjoint(cut.names)
        }
        ours = self.rows[self.rows.cut.isin(list(cuts))]
        filled = {name for key in set(ours.cut) for name in cuts[key].names}
        deleted = {name for cut in self.cuts.values() if cut.deleted for name in cut.names}
        keys, partial = {}, set(theirs.rows.cut[~came].dropna())
        for key, cut in theirs.cuts.items():
            if key in whole or filled.isdisjoint(cut.names):
                # Under another key, a video whose crops did not all come is cut again.
                keys[key] = f"part of {key}" if key in partial else key
                gone = cut.deleted or not deleted.isdisjoint(cut.names)
                cuts[keys[key]] = replace(cut, deleted=gone)
        taken = theirs.rows[came & (theirs.rows.cut.isna() | theirs.rows.cut.isin(list(keys)))]
        taken = taken.assign(cut=taken.cut.map(keys).astype("str"))
        rows = pd.concat([taken, ours[~among(ours.digest, taken.digest)]])
        sources = self.sources | {
            name: list(dict.fromkeys([*locations, *self.sources.get(name, [])]))
            for name, locations in theirs.sources.items()
        }
        return Record(recorded(rows), sources, cuts, theirs.reading)

    def current(self) -> pd.DataFrame:
        """The rows of the sources that were last read, under their full ids."""
        rows = self.rows[self.rows.source.isin(list(self.reading.prefixes))]
        if not any(self.reading.prefixes.values()):
            return rows
        prefix = rows.source.map(self.reading.prefixes).astype("str")
        return rows.assign(**{name: prefix + rows[name] for name in PREFIXED})

    @property
    def locations(self) -> list[str]:
        return [place for name in self.reading.prefixes for place in self.sources[name]]

    def name_at(self, place: str, digests: "pd.Series[str]") -> str:
        """Of the source that has been at this place, or that has one of these images."""
        names = [name for name, locations in self.sources.items() if place in locations]
        return next(iter(names or self.rows.source[among(self.rows.digest, digests)]), place)

    def forgotten(self, history: History) -> "pd.Series[bool]":
        return is_forgotten(self.rows, history, self.sources, self.reading.prefixes)

    def expired(self, keep_days: float) -> "pd.Series[bool]":
        deleted = [name for name, cut in self.cuts.items() if cut.deleted]
        return self.rows.cut.isin(deleted) & (self.expiry(self.rows, keep_days) <= time.time())

    def expiry(self, rows: pd.DataFrame, keep_days: float) -> "pd.Series[float]":
        """When each of these rows must go, if it is of a deleted video. They may be of any table.

        A crop is as old as its time, if that is a date, and otherwise as its video's file.
        """
        there = {name for cut in self.cuts.values() if not cut.deleted for name in cut.names}
        modified = {name: cut.modified for cut in self.cuts.values() for name in cut.names}
        videos = rows.video.dropna().unique().tolist()
        names = {video: video.rpartition("/")[2] for video in videos}
        gone = {video: modified.get(name) for video, name in names.items() if name not in there}
        written = rows.video.map(gone).astype("float64")
        taken = written.mask(written.notna() & (rows.time > FIRST_DATE), rows.time)
        due = taken + keep_days * DAY if keep_days else taken * 0
        # Crops go by the hour, a little early, so that not every command has some to erase.
        return due // HOUR * HOUR if keep_days >= 1 else due
