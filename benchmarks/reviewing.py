"""How many decisions give a gate, with Market-1501's true labels standing in for the reviewer."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.tracks import as_tracks
from reid.data.datasets.custom.splitting import person_subsets
from reid.data.datasets.market1501 import DISTRACTOR
from reid.data.features import FeatureTable
from reid.data.listing import typed
from reid.evaluation.intervals import paired_gain
from reid.evaluation.scores import evaluate, summarise
from reid.people.decisions import Verdict, references
from reid.record.archive import ROWS
from reid.record.state import Reading, Record, recorded
from reid.review.proposals import propose
from reid.review.queue import ReviewQueue
from reid.settings.loading import resolve
from reid.storage.tables import write_frame
from reid.workspace.paths import Workspace

GATE_PEOPLE = 50


def reviewed_gate(paths: list[Path]) -> Iterator[str]:
    """`paths` are two models' feature tables of the same images."""
    tables = [_of_people(FeatureTable.read(path)) for path in paths]
    truth = tables[0].rows
    hidden = typed(as_tracks(truth).assign(subset=None))
    yield f"All {truth.person_id.nunique()} people: {_ranking(tables)}"
    threshold = resolve({}).loss.link_threshold
    proposals = [
        propose(replace(table, rows=hidden), (), threshold).assign(method=str(number))
        for number, table in enumerate(tables)
    ]
    for kind in ("likely", "doubtful"):
        decisions, rows = _review(hidden, truth, pd.concat(proposals), kind)
        gate = (rows.person_id.map(person_subsets(rows)) == "gate").to_numpy()
        gates = [replace(table, rows=rows.assign(subset="gate")).take(gate) for table in tables]
        people = rows.person_id[gate].nunique()
        yield f"{people} gate people after {decisions} {kind} links: {_ranking(gates)}"


def _of_people(table: FeatureTable) -> FeatureTable:
    rows = typed(table.rows).assign(subset="gate")
    wanted = rows[(rows.person_id != DISTRACTOR) & ~rows.digest.duplicated()].sort_values("digest")
    return replace(table, rows=rows).take(wanted.index.to_numpy())


def _review(
    hidden: pd.DataFrame, truth: pd.DataFrame, proposals: pd.DataFrame, kind: str
) -> tuple[int, pd.DataFrame]:
    person = dict(zip(references(truth), truth.person_id, strict=True))
    with tempfile.TemporaryDirectory() as scratch:
        workspace = Workspace(Path(scratch))
        reading = Reading(prefixes={"market": ""})
        Record(recorded(hidden.assign(source="market")), reading=reading).write(
            workspace.record / ROWS
        )
        write_frame(workspace.proposals, proposals, {})
        queue = ReviewQueue(workspace)
        while (state := queue.next_question(kind))["people"]["gate"] < GATE_PEOPLE and state[
            "question"
        ]:
            first, second = state["question"]["first"], state["question"]["second"]
            verdict: Verdict = "same" if person[first] == person[second] else "different"
            queue.decide(verdict, first, second, False)
        rows = queue.people().rows.set_index("digest", drop=False)
        return state["decided"], rows.loc[hidden.digest].reset_index(drop=True)


def _ranking(tables: list[FeatureTable]) -> str:
    first, second = map(evaluate, tables)
    gain = paired_gain([first], [second])["mAP"]
    return (
        f"mAP {summarise(first)['mAP']:.1f} against {summarise(second)['mAP']:.1f}, a gain of "
        f"{gain.value:+.1f} [{gain.low:+.1f}, {gain.high:+.1f}]"
    )
