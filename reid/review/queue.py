"""The questions that are still open, pooled over every model that has proposed any.

Pairs that one model proposes are pairs that it gets right, so people who were linked from them
would flatter it at the gate. The models therefore take turns.
"""

import threading
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from reid.data.datasets.custom.splitting import person_subsets
from reid.data.image_table import ImageTable
from reid.data.times import time_text
from reid.data.tracks import unit_names
from reid.errors import ReidError
from reid.people.decisions import (
    Decision,
    Verdict,
    append_decisions,
    read_decisions,
    references,
    standing_verdicts,
)
from reid.people.history import History
from reid.people.identifying import People, described, identify, question
from reid.record.archive import Archive
from reid.workspace.paths import Workspace
from reid.workspace.zones import zone_of

KINDS = {"likely": ("likely",), "doubtful": ("doubtful",), "mistakes": ("twins", "stray")}
PICTURES_A_SIDE = 6


@dataclass(frozen=True)
class _Loaded:
    """`rows` have their source's labels, and `stamp` tells the files that they were read from."""

    stamp: Any
    rows: pd.DataFrame
    history: History
    proposals: pd.DataFrame
    images: ImageTable


class ReviewQueue:
    """It follows the workspace's files, so a night's new proposals appear without a restart."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._lock = threading.Lock()
        self._loaded: _Loaded | None = None

    def people(self) -> People:
        """Who is who, with every decision up to now."""
        loaded, decisions = self._load(), read_decisions(self.workspace.decision_logs)
        return identify(loaded.rows, replace(loaded.history, decisions=decisions))

    def next_question(self, kind: str) -> dict[str, Any]:
        """The first open question of a kind, if any, with the counts that the page shows."""
        people = self.people()
        rows = people.rows.set_index(references(people.rows).rename(None))
        rows = rows[~rows.index.duplicated()]
        verdicts = standing_verdicts(read_decisions(self.workspace.decision_logs))
        still_open = _open_questions(self._load().proposals, unit_names(rows), people.settled)
        own = still_open[still_open.kind.isin(KINDS[kind])]
        return {
            "question": _question(own.iloc[0], rows, zone_of(self.workspace)) if len(own) else None,
            "open": {name: int(still_open.kind.isin(kinds).sum()) for name, kinds in KINDS.items()},
            "decided": len(verdicts),
            "unplaced": len(people.unplaced),
            "last": verdicts[-1].id if verdicts else None,
            "people": Counter(person_subsets(rows).values()),
        }

    def decide(self, verdict: Verdict, first: str, second: str, alone: bool) -> str:
        """Returns the decision's id, once it is on the disk."""
        rows = self._load().rows
        if references(rows)[references(rows).isin([first, second])].nunique() < len(
            {first, second}
        ):
            raise ReidError("One of these images is no longer in the workspace. Reload the page.")
        return self._append(described(Decision(verdict, first, second, alone), rows))

    def undo(self, decision_id: str) -> None:
        verdicts = standing_verdicts(read_decisions(self.workspace.decision_logs))
        if decision_id not in {verdict.id for verdict in verdicts}:
            raise ReidError("There is no such decision to undo.")
        self._append(Decision("undo", decision_id))

    def picture(self, reference: str) -> bytes:
        loaded = self._load()
        for _, [file] in loaded.images.read(loaded.rows[references(loaded.rows) == reference][:1]):
            return file
        raise ReidError("There is no such image.")

    def _append(self, decision: Decision) -> str:
        with self._lock:
            append_decisions(self.workspace.new_decisions, [decision])
        return decision.id

    def _load(self) -> _Loaded:
        archive, spaces = Archive(self.workspace), (self.workspace, self.workspace.night)
        proposals = [space.proposals for space in spaces if space.proposals.exists()]
        proposals.sort(key=lambda file: file.stat().st_mtime_ns, reverse=True)
        watched = [*proposals, archive.folder, archive.images().folder, self.workspace.data]
        stamp = [file.exists() and file.stat().st_ctime_ns for file in watched]
        with self._lock:
            if self._loaded and self._loaded.stamp == stamp:
                return self._loaded
            if not archive.state:
                raise ReidError("There is nothing to review yet. Run `dvc repro` first.")
            record, history = archive.record(), archive.history()
            rows = record.without(record.forgotten(history)).current()
            pooled = _pooled([pd.read_parquet(file) for file in proposals])
            self._loaded = _Loaded(stamp, rows, history, pooled, archive.images())
            return self._loaded


def _pooled(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """Every model's first pair of a kind, then every model's second, and so on."""
    if not tables:
        return pd.DataFrame(columns=["kind", "first", "second"], dtype="str")
    ranked = [table.assign(rank=table.groupby(["method", "kind"]).cumcount()) for table in tables]
    pooled = pd.concat(ranked, ignore_index=True).sort_values("rank", kind="stable")
    for side in ("first", "second"):
        pooled[side] = references(pooled.assign(digest=pooled[side]))
    return pooled


def _open_questions(
    proposals: pd.DataFrame, units: "pd.Series[str]", settled: set[frozenset[str]]
) -> pd.DataFrame:
    """Those whose two sides are not one person by now, and have had no verdict."""
    unit = units[units.index.isin([*proposals["first"], *proposals["second"]])].to_dict()
    wanted, asked = [], set(settled)
    for kind, first, second in proposals[["kind", "first", "second"]].itertuples(index=False):
        if first not in unit or second not in unit or unit[first] == unit[second]:
            wanted.append(False)
            continue
        about = question(first if kind == "stray" else unit[first], unit[second])
        wanted.append(about not in asked)
        asked.add(about)
    return proposals.loc[wanted]


def _question(proposal: "pd.Series[Any]", rows: pd.DataFrame, zone: str) -> dict[str, Any]:
    units, alone = unit_names(rows), proposal.kind == "stray"
    first, second = proposal["first"], proposal["second"]
    left = rows.loc[[first]] if alone else rows[units == units[first]]
    sides = [
        _side(left, units[first], zone),
        _side(rows[units == units[second]], units[second], zone),
    ]
    return {"kind": proposal.kind, "first": first, "second": second, "alone": alone, "sides": sides}


def _side(rows: pd.DataFrame, name: str, zone: str) -> dict[str, Any]:
    ordered = rows.sort_values(["camera_id", "time", "image_id"])
    shown = ordered.iloc[:: -(-len(ordered) // PICTURES_A_SIDE)]
    pictures = [
        {
            "image": reference,
            "camera": camera if pd.notna(camera) else None,
            "time": time_text(time if pd.notna(time) else None, zone),
        }
        for reference, camera, time in shown[["camera_id", "time"]].itertuples()
    ]
    return {"name": name, "images": len(rows), "pictures": pictures}
