"""Which crops took the place of which, when footage was cropped or tracked anew.

Decisions, held-out people and models all know an image by its digest, and a new crop has a new one.
What lasts is the sighting: a camera, a time and a box. So when crops go, their sightings are kept,
and a new track that runs through the same boxes at the same times descends from them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid.data.tracks import track_names
from reid.people.decisions import references
from reid.storage.digests import digest_of
from reid.storage.tables import among

SIGHTING = {"image": "str", "clock": "str", "track": "str", "time": "float64", "box": "str"}
# The mean intersection over union from which two tracks are the same person's.
LEAST_OVERLAP = 0.4
# So many seconds past its last crop, a track is taken to stand where that was cut.
REACH = 0.5


def _no_sightings() -> pd.DataFrame:
    return pd.DataFrame(columns=[*SIGHTING, "former"]).astype(SIGHTING | {"former": "str"})


@dataclass(frozen=True)
class Lineage:
    """sightings: those of crops that are gone. `former` names the track that each was cut from.
    steps: the references `old` and `new`, of an image and of one that took its place.
    """

    sightings: pd.DataFrame = field(default_factory=_no_sightings)
    steps: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["old", "new"], dtype="str")
    )

    def __or__(self, other: "Lineage") -> "Lineage":
        sightings = _union(self.sightings, other.sightings)
        return Lineage(sightings, _union(self.steps, other.steps))

    def descendants(self, images: Iterable[str]) -> set[str]:
        """These references, and those of all crops that have taken their place since."""
        return _reachable(images, self._later)

    def ancestors(self, images: Iterable[str]) -> set[str]:
        return _reachable(images, _neighbours(self.steps.new, self.steps.old))

    def remembering(self, rows: pd.DataFrame) -> "Lineage":
        """With the sightings of these rows, which are whole tracks that are about to go."""
        return self | Lineage(sightings_of(rows)) if len(rows) else self

    def following(self, before: pd.DataFrame, after: pd.DataFrame) -> "Lineage":
        """With what has happened between these two states of the record."""
        shrunk = _tracks_with(before, ~among(before.digest, after.digest))
        kept = self.remembering(shrunk)
        if kept.sightings.empty:
            return kept
        # With fewer crops a track, those that stay take the place of those that go.
        changed = ~among(after.digest, before.digest) | among(after.digest, shrunk.digest)
        arrived = sightings_of(_tracks_with(after, changed))
        gone = dict(list(kept.sightings[kept.sightings.clock.isin(arrived.clock)].groupby("clock")))
        steps = [
            step
            for clock, new in arrived[arrived.clock.isin(list(gone))].groupby("clock")
            for step in _steps(_paths(gone[clock]), _paths(new))
        ]
        return kept | Lineage(steps=pd.DataFrame(steps, columns=["old", "new"], dtype="str"))

    @cached_property
    def _later(self) -> dict[str, list[str]]:
        return _neighbours(self.steps.old, self.steps.new)


def sightings_of(rows: pd.DataFrame) -> pd.DataFrame:
    """Of the rows that say where they were seen. Names of cameras, videos and tracks are hashed."""
    rows = rows.reindex(columns=[*rows.columns.difference(["box"]), "box"])
    box, tracks = rows.box.astype("str"), track_names(rows)
    # A recording is known by the digest that ends its name, which lasts when its file is renamed.
    recording = rows.video.str.replace(r".*-([0-9a-f]{8})$", r"\1", regex=True).fillna("dates")
    frame = rows.image_id.str.extract(r"(.*)#[^#]*$")[0].astype("str")
    clock = rows.camera_id.fillna("") + "@" + recording.where(rows.time.notna(), frame)
    found = pd.DataFrame(
        {
            "image": references(rows),
            "clock": hashed(clock),
            "track": hashed(tracks),
            "time": rows.time.fillna(0),
            "box": box,
        }
    )[clock.notna() & (box.notna() | tracks.notna())]
    members = found.image.groupby([found.clock, found.track.fillna(found.image)])
    former = members.transform(lambda images: digest_of(sorted(images))[:16])
    return found.assign(former=former).astype(SIGHTING | {"former": "str"})


def hashed(names: "pd.Series[str]") -> "pd.Series[str]":
    return names.map({name: digest_of(name)[:16] for name in names.dropna().unique()}).astype("str")


class _Path(NamedTuple):
    """One track's crops in the order of time. `corners` (n, 4) are NaN where there is no box."""

    images: list[str]
    times: NDArray[np.float64]
    corners: NDArray[np.float64]
    track: str

    def at(self, times: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.column_stack([np.interp(times, self.times, side) for side in self.corners.T])

    def covers(self, times: NDArray[np.float64]) -> NDArray[np.bool_]:
        return np.asarray((times >= self.times[0] - REACH) & (times <= self.times[-1] + REACH))


def _paths(sightings: pd.DataFrame) -> list[_Path]:
    ordered = sightings.sort_values("time", ignore_index=True)
    corners = ordered.box.str.split(",", expand=True).reindex(columns=range(4)).to_numpy(np.float64)
    images, times, tracks = (ordered[name].to_numpy() for name in ("image", "time", "track"))
    return [
        _Path(list(images[rows]), times[rows], corners[rows], tracks[rows[0]])
        for rows in ordered.groupby("former").indices.values()
    ]


def _steps(old: list[_Path], new: list[_Path]) -> Iterator[tuple[str, str]]:
    """Each crop of two tracks that match is paired with the other side's nearest in time."""
    starts, ends = np.array([path.times[[0, -1]] for path in new]).T
    sources: dict[int, list[_Path]] = {}
    for path in old:
        near = np.flatnonzero((starts <= path.times[-1] + REACH) & (ends >= path.times[0] - REACH))
        scores = {int(n): _overlap(path, new[n]) for n in near}
        matches: list[int] = []
        for n in sorted(scores, key=scores.__getitem__, reverse=True):
            # A tracker may cut one track in two, but nobody is in two boxes at once.
            at_once = any(starts[n] <= ends[m] and starts[m] <= ends[n] for m in matches)
            if scores[n] >= LEAST_OVERLAP and not at_once:
                matches.append(n)
                sources.setdefault(n, []).append(path)
        yield from _nearest_in_time(path, [new[n] for n in matches])
    for n, paths in sources.items():
        yield from ((before, after) for after, before in _nearest_in_time(new[n], paths))


def _overlap(first: _Path, second: _Path) -> float:
    """From 0 to 1, at the times that both cover. Without boxes, only the track's id can tell."""
    times = np.concatenate([first.times, second.times])
    times = times[first.covers(times) & second.covers(times)]
    if np.isnan(first.corners).any() or np.isnan(second.corners).any():
        return float(first.track == second.track)
    ours, theirs = first.at(times), second.at(times)
    sides = np.minimum(ours[:, 2:], theirs[:, 2:]) - np.maximum(ours[:, :2], theirs[:, :2])
    shared = sides.clip(0).prod(1)
    areas = sum((boxes[:, 2:] - boxes[:, :2]).prod(1) for boxes in (ours, theirs))
    return float(np.mean(shared / (areas - shared))) if len(times) else 0.0


def _nearest_in_time(path: _Path, others: list[_Path]) -> Iterator[tuple[str, str]]:
    """Among the tracks that cover its time, a crop gets one partner each; else the nearest one."""
    for image, time in zip(path.images, path.times, strict=True):
        gaps = [np.abs(other.times - time) for other in others]
        outside = [max(other.times[0] - time, time - other.times[-1], 0) for other in others]
        for other, gap, distance in zip(others, gaps, outside, strict=True):
            if distance == min(outside) and (partner := other.images[gap.argmin()]) != image:
                yield image, partner


def _tracks_with(rows: pd.DataFrame, chosen: "pd.Series[bool]") -> pd.DataFrame:
    tracks = track_names(rows)
    return rows[chosen | tracks.isin(tracks[chosen].dropna())]


def _union(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    if second.empty:
        return first
    both = pd.concat([first, second]).drop_duplicates()
    return both.sort_values(list(both.columns), ignore_index=True)


def _neighbours(starts: "pd.Series[str]", ends: "pd.Series[str]") -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for start, end in zip(starts.tolist(), ends.tolist(), strict=True):
        found.setdefault(start, []).append(end)
    return found


def _reachable(images: Iterable[str], neighbours: dict[str, list[str]]) -> set[str]:
    found = set(images)
    waiting = [image for image in found if image in neighbours]
    while waiting:
        new = set(neighbours.get(waiting.pop(), ())) - found
        found |= new
        waiting += new
    return found
