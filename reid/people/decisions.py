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

from reid.storage.files import write_text
from reid.storage.versions import stamped, unstamped

Choice = Literal["same", "different", "unsure", "neither"]
REFERENCE_LENGTH = 16
VERSION = 2  # A line of version 1 has no `about`, `images` or `by`.


@dataclass(frozen=True)
class Decision:
    """A decision is on the people or tracks that the images `first` and `second` belong to.

    If `alone`, it is on the first image by itself. `about` says whether each side was a person, a
    track or an image, and `images` lists more of its images, so that it outlasts any one of them.
    `neither` says that this image shows neither its own person nor the other. `by` tells reviewers
    apart, by a random id. An `undo` has another decision's id as `first`. A `forget` lists in
    `traces` what to leave out.
    """

    kind: Choice | Literal["undo", "forget"]
    first: str = ""
    second: str = ""
    alone: bool = False
    traces: list[str] = field(default_factory=list)
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    time: float = field(default_factory=time.time)
    about: list[str] = field(default_factory=list)
    images: list[list[str]] = field(default_factory=list)
    by: str = ""

    @property
    def question(self) -> tuple[str, ...]:
        return (self.first, self.second, "alone") if self.alone else self.pair

    @property
    def pair(self) -> tuple[str, ...]:
        return tuple(sorted([self.first, self.second]))

    @property
    def sides(self) -> list[list[str]]:
        return self.images or [[self.first], [self.second]]


def references(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows.digest.str[:REFERENCE_LENGTH]


def append_decisions(path: Path, decisions: Iterable[Decision]) -> None:
    """They are on the disk when this returns."""
    # Each starts a line, so that one which a full disk has cut short spoils no other.
    if text := "".join(f"\n{_line(decision)}" for decision in decisions):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab", buffering=0) as log:
            if log.write(data := text.encode()) != len(data):
                raise OSError("The disk is full.")
            os.fsync(log.fileno())


def write_decisions(path: Path, decisions: Iterable[Decision]) -> None:
    write_text(path, "\n".join(map(_line, decisions)) + "\n")


def read_decisions(paths: Iterable[Path]) -> list[Decision]:
    """Those of all these logs, oldest first. Of two copies of one, the fuller counts."""
    found: dict[str, Decision] = {}
    for path in filter(Path.exists, paths):
        # After a power cut, a file may end in NUL bytes.
        for line in path.read_text("utf-8", errors="replace").replace("\0", "\n").splitlines():
            with suppress(json.JSONDecodeError):
                if isinstance(fields := json.loads(line), dict):
                    decision = Decision(**unstamped(fields, path, VERSION))
                    if decision.images or decision.id not in found:
                        found[decision.id] = decision
    return sorted(found.values(), key=lambda decision: (decision.time, decision.id))


def standing_decisions(decisions: Iterable[Decision]) -> list[Decision]:
    """Each reviewer's latest answer to each question that has not been undone, oldest first."""
    decisions = list(decisions)
    undone = {decision.first for decision in decisions if decision.kind == "undo"}
    latest: dict[tuple[str, ...], Decision] = {}
    for decision in decisions:
        if decision.kind not in ("undo", "forget") and decision.id not in undone:
            latest.pop(key := (decision.by, *decision.question), None)
            latest[key] = decision
    return list(latest.values())


def _line(decision: Decision) -> str:
    return json.dumps(stamped(asdict(decision), VERSION))
