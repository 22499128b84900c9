"""The questions that are still open, pooled over every model that has proposed any.

Pairs that one model proposes are pairs that it gets right, so people who were linked from them
would flatter it at the gate. The models therefore take turns.
"""

import threading
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from reid.data.datasets.custom.splitting import person_subsets
from reid.data.image_table import ImageTable
from reid.data.times import time_text
from reid.data.tracks import subject_names
from reid.errors import ReidError
from reid.people.decisions import (
    Choice,
    Decision,
    append_decisions,
    read_decisions,
    references,
    standing_decisions,
)
from reid.people.history import History
from reid.people.identifying import People, described, identify, question
from reid.record.archive import Archive
from reid.review.conflicts import conflicts, own_list
from reid.review.shapes import Picture, Question, QuestionKind, ReviewState, Side
from reid.workspace.paths import Workspace
from reid.workspace.zones import zone_of

KINDS: dict[QuestionKind, tuple[str, ...]] = {
    "likely": ("likely",),
    "doubtful": ("doubtful",),
    "mistakes": ("twins", "stray"),
}
PICTURES_A_SIDE, OWN_LISTED = 6, 20
# For so long after a question was put to one reviewer, the others are given different ones.
LEASE_SECONDS = 120


@dataclass(frozen=True)
class _Loaded:
    """`rows` have their source's labels, and `stamp` tells the files that they were read from."""

    stamp: list[int]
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
        self._leases: dict[str, tuple[tuple[str, str], float]] = {}

    def people(self) -> People:
        """Who is who, with every decision up to now."""
        loaded, decisions = self._load(), read_decisions(self.workspace.decision_logs)
        return identify(loaded.rows, replace(loaded.history, decisions=decisions))

    def next_question(self, kind: QuestionKind, reviewer: str = "") -> ReviewState:
        """The reviewer's next question of a kind, if any, with all else that the page shows."""
        people, zone = self.people(), zone_of(self.workspace)
        rows = people.rows.set_index(references(people.rows).rename(None))
        rows = rows[~rows.index.duplicated()]
        decisions = standing_decisions(read_decisions(self.workspace.decision_logs))
        still_open = _open_questions(self._load().proposals, subject_names(rows), people.settled)
        of_this_kind = still_open[still_open.kind.isin(KINDS[kind])]
        question = None
        if len(of_this_kind):
            question = _question(self._lease(of_this_kind, reviewer), rows, zone)
        own = [decision for decision in decisions if decision.by == reviewer]
        disputed = conflicts(decisions, people)
        return {
            "question": question,
            "open": {name: int(still_open.kind.isin(kinds).sum()) for name, kinds in KINDS.items()},
            "decided": len(decisions),
            "unplaced": len(people.unplaced),
            "conflicts": len(disputed),
            "last": own[-1].id if own else None,
            "own": own_list(own, disputed, people, zone, OWN_LISTED),
            "people": Counter(person_subsets(rows).values()),
        }

    def decide(
        self, choice: Choice, first: str, second: str, alone: bool, reviewer: str = ""
    ) -> str:
        """Returns the decision's id, once it is on the disk."""
        if choice == "neither" and not alone:
            raise ReidError('"neither" is an answer about one image alone.')
        rows = self._load().rows
        images = references(rows)
        if set(images[images.isin([first, second])]) != {first, second}:
            raise ReidError("One of these images is no longer in the workspace. Reload the page.")
        return self._append(described(Decision(choice, first, second, alone, by=reviewer), rows))

    def undo(self, decision_id: str, reviewer: str = "") -> None:
        decisions = standing_decisions(read_decisions(self.workspace.decision_logs))
        if decision_id not in {decision.id for decision in decisions if decision.by == reviewer}:
            raise ReidError("You have made no such decision, so it cannot be undone.")
        self._append(Decision("undo", decision_id, by=reviewer))

    def picture(self, reference: str) -> bytes:
        loaded = self._load()
        for _, [file] in loaded.images.read(loaded.rows[references(loaded.rows) == reference][:1]):
            return file
        raise ReidError("There is no such image.")

    def _lease(self, proposals: pd.DataFrame, reviewer: str) -> "pd.Series[Any]":
        """The first that nobody else is looking at; or the first, if they have them all."""
        now = time.monotonic()
        with self._lock:
            self._leases.pop(reviewer, None)
            taken = {pair for pair, until in self._leases.values() if until > now}
            pairs = list(zip(proposals["first"], proposals["second"], strict=True))
            chosen = next((n for n, pair in enumerate(pairs) if pair not in taken), 0)
            self._leases[reviewer] = pairs[chosen], now + LEASE_SECONDS
        return proposals.iloc[chosen]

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
    proposals: pd.DataFrame, subjects: "pd.Series[str]", settled: set[frozenset[str]]
) -> pd.DataFrame:
    """Those whose two sides are not one person by now, and have had no answer."""
    subject = subjects[subjects.index.isin([*proposals["first"], *proposals["second"]])].to_dict()
    wanted, asked = [], set(settled)
    for kind, first, second in proposals[["kind", "first", "second"]].itertuples(index=False):
        if first not in subject or second not in subject or subject[first] == subject[second]:
            wanted.append(False)
            continue
        about = question(first if kind == "stray" else subject[first], subject[second])
        wanted.append(about not in asked)
        asked.add(about)
    return proposals.loc[wanted]


def _question(proposal: "pd.Series[Any]", rows: pd.DataFrame, zone: str) -> Question:
    subjects, alone = subject_names(rows), proposal.kind == "stray"
    first, second = proposal["first"], proposal["second"]
    ours, theirs = rows[subjects == subjects[first]], rows[subjects == subjects[second]]
    sides = [
        _side(rows.loc[[first]] if alone else ours, subjects[first], zone),
        _side(theirs, subjects[second], zone),
    ]
    if alone and len(ours) > 1:  # The person whom the image is labelled as.
        sides.append(_side(ours.drop(first), subjects[first], zone))
    return {"kind": proposal.kind, "first": first, "second": second, "alone": alone, "sides": sides}


def _side(rows: pd.DataFrame, name: str, zone: str) -> Side:
    ordered = rows.sort_values(["camera_id", "time", "image_id"])
    shown = ordered.iloc[:: -(-len(ordered) // PICTURES_A_SIDE)]
    pictures: list[Picture] = [
        {
            "image": reference,
            "camera": camera if pd.notna(camera) else None,
            "time": time_text(moment if pd.notna(moment) else None, zone),
        }
        for reference, camera, moment in shown[["camera_id", "time"]].itertuples()
    ]
    return {"name": name, "images": len(rows), "pictures": pictures}
