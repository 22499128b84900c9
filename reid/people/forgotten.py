"""Knowing a forgotten person again: by their images, by later crops of them, and by their id."""

from collections.abc import Mapping, Sequence

import pandas as pd

from reid.data.tracks import subject_names, track_names
from reid.people.decisions import references
from reid.people.history import History
from reid.people.lineage import sightings_of
from reid.storage.digests import digest_of

# The reference of a crop that an earlier release erased starts so, since its digest is not known.
ERASED_PREFIX = "erased"
# For each value of a column `source`, the digests of all locations at which that source has been.
Locations = Mapping[str, Sequence[str]]


def id_trace(place: str, person: str, kind: str = "id") -> str:
    """A person is an id in a source, so the same id elsewhere leaves another trace."""
    return digest_of([kind, place, person])[:24]


def forgotten_images(history: History) -> set[str]:
    """References, among the traces of ids."""
    former = history.lineage.sightings.image
    traces = [trace for decision in history.decisions for trace in decision.traces]
    return history.lineage.descendants([*traces, *former[former.str.startswith(ERASED_PREFIX)]])


def is_forgotten(
    rows: pd.DataFrame,
    history: History,
    locations: Locations,
    prefixes: Mapping[str, str] | None = None,
) -> "pd.Series[bool]":
    """`rows` have the labels that their `source` gives, without the `prefixes` of several sources.

    A track or a person that is mostly made of forgotten images is theirs, whatever its id now is.
    """
    if not (traces := forgotten_images(history)):
        return pd.Series(False, rows.index)
    found = references(rows).isin(traces)
    found |= found.groupby([rows.source, subject_names(rows)]).transform("mean") > 0.5
    for source, own in rows.groupby("source"):
        people, prefix = own.person_id.dropna().unique().tolist(), (prefixes or {}).get(str(source))
        for place in locations.get(str(source), ()):
            named = [
                person
                for person in people
                if id_trace(place, person) in traces
                # A decision of format 1 hashed the id with its source's name.
                or id_trace(place, f"{prefix or ''}{person}", "person") in traces
            ]
            found |= (rows.source == source) & rows.person_id.isin(named)
            found.loc[_by_track_id(own, place, prefix or "", traces, history)] = True
    return found


def _by_track_id(
    rows: pd.DataFrame, place: str, prefix: str, traces: set[str], history: History
) -> "pd.Index[int]":
    """A decision of format 1 has a track's id, which counts only until its boxes are known.

    A tracker that runs again may give that id to somebody else.
    """
    if all(decision.about for decision in history.decisions if decision.traces):
        return rows.index[:0]
    rows = rows[rows.video.notna()]
    rows = rows.assign(**{name: prefix + rows[name] for name in ("camera_id", "track_id")})
    tracks = track_names(rows)
    named = [name for name in tracks.dropna().unique() if id_trace(place, name, "track") in traces]
    suspects, former = rows[tracks.isin(named)], history.lineage.sightings
    clocks = sightings_of(suspects.assign(camera_id=suspects.camera_id.str[len(prefix) :])).clock
    return suspects.index.difference(
        clocks.index[clocks.isin(former.clock[former.image.isin(traces)])]
    )
