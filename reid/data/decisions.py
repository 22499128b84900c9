"""The log of what people have decided: on the review page, and with `reid forget`.

It only grows, one JSON line at a time, so a kill loses nothing and two copies merge by their union.
It names nobody: an image is the start of its digest, and a forgotten id is hashed.
"""

import json
import os
import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd

from reid.data.tracks import track_names
from reid.storage.digests import digest_of
from reid.storage.files import write_text
from reid.storage.versions import stamped, unstamped

Verdict = Literal["same", "different", "unsure"]
REFERENCE_LENGTH = 16


@dataclass(frozen=True)
class Decision:
    """A verdict is on the people or tracks that the images `first` and `second` belong to.

    If `alone`, it is on the first image by itself. An `undo` has another decision's id as `first`.
    A `forget` lists in `traces` what to leave out.
    """

    kind: Verdict | Literal["undo", "forget"]
    first: str = ""
    second: str = ""
    alone: bool = False
    traces: list[str] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    time: float = field(default_factory=time.time)

    @property
    def question(self) -> tuple[str, ...]:
        return (self.first, self.second, "alone") if self.alone else self.pair

    @property
    def pair(self) -> tuple[str, ...]:
        return tuple(sorted([self.first, self.second]))


def references(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows.digest.str[:REFERENCE_LENGTH]


def append_decision(path: Path, decision: Decision) -> None:
    """It is on the disk when this returns."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as log:
        log.write(f"\n{_line(decision)}")  # A line that a full disk has cut short spoils no other.
        log.flush()
        os.fsync(log.fileno())


def write_decisions(path: Path, decisions: Iterable[Decision]) -> None:
    write_text(path, "\n".join(map(_line, decisions)) + "\n")


def read_decisions(paths: Iterable[Path]) -> list[Decision]:
    """Those of all these logs, oldest first."""
    found = {}
    for path in filter(Path.exists, paths):
        for line in path.read_bytes().splitlines():
            with suppress(json.JSONDecodeError):
                decision = Decision(**unstamped(json.loads(line), path))
                found[decision.id] = decision
    return sorted(found.values(), key=lambda decision: (decision.time, decision.id))


def standing_verdicts(decisions: list[Decision]) -> list[Decision]:
    """The latest verdict on each question that has not been undone, oldest first."""
    undone = {decision.first for decision in decisions if decision.kind == "undo"}
    latest: dict[tuple[str, ...], Decision] = {}
    for decision in decisions:
        if decision.kind not in ("undo", "forget") and decision.id not in undone:
            latest.pop(decision.question, None)
            latest[decision.question] = decision
    return list(latest.values())


def traces_of(rows: pd.DataFrame, places: Iterable[str]) -> pd.DataFrame:
    """The ways to know these rows again: by their bytes, and within a source by their labels.

    Only a video's tracks count, because elsewhere a track's id may pass to another person.
    """
    traces = {"image": references(rows)}
    tracks = track_names(rows).where(rows.video.notna())
    for place in places:
        for name, labels in (("person", rows.person_id), ("track", tracks)):
            hashed = {x: digest_of([name, place, x])[:24] for x in labels.dropna().unique()}
            traces[f"{name} {place}"] = labels.map(hashed)
    return pd.DataFrame(traces)


def is_forgotten(
    rows: pd.DataFrame, decisions: list[Decision], places: Iterable[str]
) -> "pd.Series[bool]":
    traces = {trace for decision in decisions for trace in decision.traces}
    if not traces:
        return pd.Series(False, rows.index)
    return traces_of(rows, places).isin(traces).any(axis=1)


def _line(decision: Decision) -> str:
    return json.dumps(stamped(asdict(decision)))
