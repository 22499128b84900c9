"""The questions that are still open, pooled over every model that has proposed any.

Pairs that one model proposes are pairs that it gets right, so people who were linked from them
would flatter it at the gate. The models therefore take turns.
"""

import threading
from collections import Counter
from dataclasses import dataclass
from typing import Any

import pandas as pd

from reid.data.datasets.custom.reviewing import apply_verdicts
from reid.data.datasets.custom.splitting import person_subsets
from reid.data.decisions import (
    Decision,
    Verdict,
    append_decision,
    read_decisions,
    references,
    standing_verdicts,
)
from reid.data.identities import read_identities
from reid.data.image_table import ImageTable
from reid.data.times import time_text
from reid.data.tracks import unit_names
from reid.errors import ReidError
from reid.workspace.paths import Workspace

KINDS = {"likely": ("likely",), "doubtful": ("doubtful",), "mistakes": ("twins", "stray")}
PICTURES_A_SIDE = 6


@dataclass(frozen=True)
class _Loaded:
    """`rows` are indexed by reference, and `stamp` tells the files that they were read from."""

    stamp: Any
    rows: pd.DataFrame
    proposals: pd.DataFrame
    tables: list[ImageTable]


class ReviewQueue:
    """It follows the workspace's files, so a night's new proposals appear without a restart."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._lock = threading.Lock()
        self._loaded: _Loaded | None = None

    def next_question(self, kind: str) -> dict[str, Any]:
        """The first open question of a kind, if any, with the counts that the page shows."""
        loaded, decisions = self._load(), read_decisions(self.workspace.decision_logs)
        rows, _, _ = apply_verdicts(loaded.rows, decisions)
        verdicts = standing_verdicts(decisions)
        still_open = _open_questions(loaded.proposals, unit_names(rows), verdicts)
        own = still_open[still_open.kind.isin(KINDS[kind])]
        return {
            "question": _question(own.iloc[0], rows) if len(own) else None,
            "open": {name: int(still_open.kind.isin(kinds).sum()) for name, kinds in KINDS.items()},
            "decided": len(verdicts),
            "last": verdicts[-1].id if verdicts else None,
            "people": Counter(person_subsets(rows).values()),
        }

    def decide(self, verdict: Verdict, first: str, second: str, alone: bool) -> str:
        """Returns the decision's id, once it is on the disk."""
        if not {first, second} <= set(self._load().rows.index):
            raise ReidError("One of these images is no longer in the workspace. Reload the page.")
        return self._append(Decision(verdict, first, second, alone))

    def undo(self, decision_id: str) -> None:
        verdicts = standing_verdicts(read_decisions(self.workspace.decision_logs))
        if decision_id not in {verdict.id for verdict in verdicts}:
            raise ReidError("There is no such decision to undo.")
        self._append(Decision("undo", decision_id))

    def picture(self, reference: str) -> bytes:
        loaded = self._load()
        row = loaded.rows[loaded.rows.index == reference]
        for table in loaded.tables:
            if len(row) and row.digest.isin(table.index.digest).all():
                [(_, [file])] = table.read(row)
                return file
        raise ReidError("There is no such image.")

    def _append(self, decision: Decision) -> str:
        with self._lock:
            append_decision(self.workspace.new_decisions, decision)
        return decision.id

    def _load(self) -> _Loaded:
        spaces = [
            space for space in (self.workspace, self.workspace.night) if space.identities.exists()
        ]
        spaces.sort(key=lambda space: space.identities.stat().st_mtime_ns, reverse=True)
        proposals = [space.proposals for space in spaces if space.proposals.exists()]
        files = [space.identities for space in spaces] + proposals
        stamp = [(file, file.stat().st_ino, file.stat().st_mtime_ns) for file in files]
        with self._lock:
            if self._loaded and (self._loaded.stamp == stamp or not spaces):
                return self._loaded
            if not spaces:
                raise ReidError("There is nothing to review yet. Run `dvc repro` first.")
            rows = read_identities(spaces[0].identities).drop_duplicates("digest")
            tables = [ImageTable(space.images) for space in spaces]
            pooled = _pooled([pd.read_parquet(file) for file in proposals])
            self._loaded = _Loaded(
                stamp, rows.set_index(references(rows).rename(None)), pooled, tables
            )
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
    proposals: pd.DataFrame, units: "pd.Series[str]", verdicts: list[Decision]
) -> pd.DataFrame:
    """Those whose two sides are not one person by now, and have had no verdict."""
    unit = units.to_dict()

    def about(first: str, second: str, alone: bool) -> frozenset[str | None]:
        return frozenset([first if alone else unit.get(first), unit.get(second)])

    settled = {about(verdict.first, verdict.second, verdict.alone) for verdict in verdicts}
    wanted = []
    for kind, first, second in proposals[["kind", "first", "second"]].itertuples(index=False):
        question = about(first, second, kind == "stray")
        sides = {unit.get(first), unit.get(second)}
        wanted.append(None not in sides and len(sides) == 2 and question not in settled)
        settled.add(question)
    return proposals.loc[wanted]


def _question(proposal: "pd.Series[Any]", rows: pd.DataFrame) -> dict[str, Any]:
    units, alone = unit_names(rows), proposal.kind == "stray"
    first, second = proposal["first"], proposal["second"]
    left = rows.loc[[first]] if alone else rows[units == units[first]]
    sides = [_side(left, units[first]), _side(rows[units == units[second]], units[second])]
    return {"kind": proposal.kind, "first": first, "second": second, "alone": alone, "sides": sides}


def _side(rows: pd.DataFrame, name: str) -> dict[str, Any]:
    ordered = rows.sort_values(["camera_id", "time", "image_id"])
    shown = ordered.iloc[:: -(-len(ordered) // PICTURES_A_SIDE)]
    pictures = [
        {
            "image": reference,
            "camera": camera if pd.notna(camera) else None,
            "time": time_text(time if pd.notna(time) else None),
        }
        for reference, camera, time in shown[["camera_id", "time"]].itertuples()
    ]
    return {"name": name, "images": len(rows), "pictures": pictures}
