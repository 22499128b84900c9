"""Who a gallery's images show, from the labels that their sources give and from the reviews."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from reid.data.features import FeatureTable
from reid.data.sources.archives import location_of
from reid.people.forgotten import is_forgotten
from reid.people.history import History
from reid.people.identifying import identify
from reid.record.state import Record
from reid.search.building import without_calibration
from reid.storage.digests import digest_of


def decided(history: History) -> str:
    """It changes whenever the history can change who is who."""
    return digest_of([[decision.id for decision in history.decisions], len(history.lineage.steps)])


def with_people(table: FeatureTable, record: Record, history: History) -> FeatureTable:
    """Without those who are forgotten, and with each image's person as the reviews have it."""
    table = table.take(~forgotten_rows(table.rows, record, history).to_numpy())
    rows = _told_apart(table.rows)
    if history.decisions:
        rows = rows.assign(person_id=identify(rows.assign(subset=None), history).rows.person_id)
    return replace(table, rows=rows, notes=table.notes | {"decided": decided(history)})


def as_decided(table: FeatureTable, record: Record, history: History) -> FeatureTable:
    """A stored gallery, with what has been decided since it was written."""
    table = with_people(table, record, history)
    rows = table.rows
    trained_on = rows.person_id.isin(rows.person_id[rows.subset == "train"].dropna())
    rows = rows.assign(subset=rows.subset.mask(trained_on, "train"))
    return without_calibration(replace(table, rows=rows))


def forgotten_rows(rows: pd.DataFrame, record: Record, history: History) -> "pd.Series[bool]":
    if not history.decisions:
        return pd.Series(False, rows.index)
    locations = {}
    for source, own in rows.groupby("source").digest:
        place = location_of(str(source))
        known = record.sources.get(record.name_at(place, own), [])
        locations[str(source)] = [place, *known] if source else []
    given = rows.assign(person_id=rows.given_person, track_id=rows.given_track)
    return is_forgotten(given, history, locations)


def _told_apart(rows: pd.DataFrame) -> pd.DataFrame:
    """A person or a track is an id in a source. One that two sources have gets the source's name.

    Sources that share an image are one, in two places.
    """
    rows = rows.assign(person_id=rows.given_person, track_id=rows.given_track)
    named = rows[rows.source != ""]
    if named.source.nunique() < 2:
        return rows
    first = named.source.groupby(named.digest).transform("min")
    source = first.groupby(named.source).transform("min")
    paths = source.unique().tolist()
    names = [Path(path).name for path in paths]
    short = {p: name if names.count(name) == 1 else p for p, name in zip(paths, names, strict=True)}
    ids = {
        "person_id": named.person_id,
        "track_id": named.camera_id.fillna("") + "/" + named.track_id,
    }
    for column, keys in ids.items():
        shared = keys.index[source.groupby(keys).transform("nunique") > 1]
        rows.loc[shared, column] = source[shared].map(short).astype("str") + "/" + named[column]
    return rows
