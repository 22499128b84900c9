"""A gallery and its model in memory, for many searches."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from reid.arrays import Floats, Ints
from reid.data.features import FeatureTable
from reid.data.images import Picture, is_one_picture
from reid.data.tracks import FIRST_DATE
from reid.evaluation.calibration import Threshold
from reid.evaluation.track_means import TrackMeans
from reid.models.embedding import Model
from reid.search.answers import Answer, Basis, Hit, Visit
from reid.search.building import calibration_of, require_same_model, searchable
from reid.search.gallery_rows import GalleryRows, Mask
from reid.search.nearest_rows import NearestRows
from reid.search.options import Query, SearchOptions, Stored, Track, listed
from reid.search.query_pictures import query_images

# The verdict and the timeline consider the tracks of at least so many nearest images.
SHORTLIST = 512
# An image that is nearer than this share of the query's background is the query's own picture.
SAME_PICTURE = 0.1


@dataclass(frozen=True)
class _Query:
    """vectors: one for each picture and each accepted track.
    own: the rows that the query itself is made of.
    accepted, struck: codes of tracks.
    """

    name: str
    vectors: Floats
    own: Ints
    accepted: Ints
    struck: Ints

    def distances(self, vectors: Floats) -> Floats:
        """The root mean square over the query's vectors. It ranks as their mean would, and unlike
        the distance from that, it keeps the verdict's false-match rate.
        """
        squares = [((vectors - vector) ** 2).sum(1) for vector in self.vectors]
        return np.sqrt(np.mean(squares, axis=0))


class LoadedGallery:
    """It does not change after it is made, so several threads may search it at once."""

    def __init__(
        self,
        table: FeatureTable,
        model: Model,
        index: Any = None,
        files: Callable[[pd.DataFrame], list[str]] | None = None,
    ) -> None:
        """`index` is a FAISS index of the table's searchable rows, for approximate search.

        `files` gives the files of some rows, for a gallery that does not have them all in `path`.
        """
        require_same_model(table, model)
        self.model, self.uri, self._files = model, table.model["uri"], files
        self.table, self.timezone = searchable(table), table.notes.get("timezone", "UTC")
        self._calibration = calibration_of(table)
        rows = self.table.rows
        self._rows = GalleryRows(rows, table.notes.get("keep_days"), rows.get("group"))
        self._vectors = self.table.embeddings.astype(np.float32, copy=False)
        self._nearest = NearestRows(self._vectors, index)
        self._tracks = TrackMeans(self._vectors, self._rows.track)

    def __len__(self) -> int:
        return len(self.table)

    @property
    def cameras(self) -> list[str]:
        return self._rows.cameras

    def search(self, query: Query, **options: Any) -> Answer:
        """What is nearest to one image, or to several of one person. See `SearchOptions`."""
        asked = SearchOptions(**options)
        read = self._read(query, asked)
        in_view = self._rows.allowed(asked, self.timezone)
        for track in read.struck:
            in_view[self._tracks.rows_of(track)] = False
        allowed = in_view.copy()
        allowed[read.own] = False
        groups = {"track": self._rows.track, "person": self._rows.person}.get(asked.by)
        near = self._nearest(read.vectors.mean(0), allowed, max(SHORTLIST, asked.top))
        found = near.best(asked.top, groups)

        tracks = self._rows.track[np.concatenate([near.rows, found])]
        tracks = np.setdiff1d(tracks, self._rows.track[read.own])
        distances = pd.Series(read.distances(self._tracks.of(tracks)), tracks).sort_values()
        threshold, matching = self._matching(read, found, distances, asked.false_match_rate)
        timeline = None
        if asked.timeline:
            timeline = self._timeline(read, distances, matching, in_view, asked.top)
        searched = int(allowed.sum())
        return Answer(
            query=read.name,
            match=None if matching is None or not searched else len(matching) > 0,
            hits=self._hits(read, found, asked.top, groups, allowed, matching),
            model=self.uri,
            gallery_size=len(self),
            threshold=threshold,
            false_match_rate=asked.false_match_rate,
            timezone=self.timezone,
            searched=searched,
            timeline=timeline,
        )

    def path_of(self, image_id: str) -> Path:
        return Path(self._paths([self._rows.row_of(image_id)])[0])

    def _paths(self, rows: Sequence[int]) -> list[str]:
        if self._files:
            return self._files(self.table.rows.iloc[list(rows)])
        return [self._rows.cell("path", row) for row in rows]

    def _read(self, query: Query, asked: SearchOptions) -> _Query:
        accepted, struck = self._named(asked.accept), self._named(asked.strike)
        own = np.empty(0, np.int64)
        if isinstance(query, Stored):
            own = np.array([self._rows.row_of(query.image_id)])
        elif isinstance(query, Track):
            own = np.concatenate(list(map(self._tracks.rows_of, self._rows.tracks_named(query))))
        if len(own):
            name, vectors = self._paths(own[:1].tolist())[0], self._vectors[own]
            if isinstance(query, Track):
                vectors = self._tracks.of(np.unique(self._rows.track[own]))
        else:
            pictures = cast(Sequence[Picture], [query] if is_one_picture(query) else query)
            vectors = self.model.embed(query_images(pictures, asked.box))
            name = str(pictures[0]) if isinstance(pictures[0], str | Path) else "query"
        vectors = np.concatenate([vectors, self._tracks.of(accepted)])
        return _Query(name, vectors, own, accepted, struck)

    def _named(self, names: Collection[str] | None) -> Ints:
        codes = [code for name in listed(names) for code in self._rows.tracks_named(Track(name))]
        return np.unique(np.array(codes, np.int64))

    def _matching(
        self, query: _Query, nearest: Ints, distances: "pd.Series[float]", rate: float
    ) -> tuple[Threshold | None, "pd.Index[int] | None"]:
        """The tracks whose mean is near enough, and any that hold the very picture."""
        if not self._calibration.people:
            return None, None
        background = float(self._tracks.background(query.vectors).mean())
        if (threshold := self._calibration.threshold(rate, background)) is None:
            return None, None
        copies = nearest[query.distances(self._vectors[nearest]) < SAME_PICTURE * background**0.5]
        has_copy = distances.index.isin(self._rows.track[copies])
        return threshold, distances.index[(distances < threshold.distance) | has_copy]

    def _hits(
        self,
        query: _Query,
        found: Ints,
        top: int,
        groups: Ints | None,
        allowed: Mask,
        matching: "pd.Index[int] | None",
    ) -> list[Hit]:
        distances = query.distances(self._vectors[found])
        ranked = sorted(zip(distances.tolist(), found.tolist(), strict=True))[:top]
        sizes = None if groups is None else np.bincount(groups[allowed])
        # The rest of the query's own track is the same person, whatever its distance.
        known = {*self._rows.track[query.own], *query.accepted}
        hits: list[Hit] = []
        paths = self._paths([row for _, row in ranked])
        for (distance, row), path in zip(ranked, paths, strict=True):
            names = ("image_id", "person_id", "camera_id", "track_id", "time")
            cells = {name: self._rows.cell(name, row) for name in names}
            track = self._rows.track[row]
            match = None if matching is None else track in matching or track in known
            images = 1 if groups is None or sizes is None else int(sizes[groups[row]])
            cells |= {"path": path, "distance": distance, "match": match, "images": images}
            hits.append(Hit(len(hits) + 1, **cells))
        return hits

    def _timeline(
        self,
        query: _Query,
        distances: "pd.Series[float]",
        matching: "pd.Index[int] | None",
        in_view: Mask,
        top: int,
    ) -> list[Visit]:
        """What the user has vouched for, what matches, and what is linked to the surest of those.

        With no verdict and no links, it is the `top` nearest tracks.
        """
        vouched = [*np.unique(self._rows.track[query.own]), *query.accepted]
        surest = vouched or (distances.index if matching is None else matching)[:1]
        groups = self._rows.group[self._tracks.first_rows[surest]]
        linked = self._rows.track[np.isin(self._rows.group, groups[groups >= 0])]
        basis: dict[int, Basis] = dict.fromkeys(np.unique(linked).tolist(), "linked")
        if matching is None:
            basis |= dict.fromkeys(distances.index[: 1 if basis else top], "nearest")
        else:
            basis |= dict.fromkeys(matching, "match")
        basis |= dict.fromkeys(vouched, "accepted")
        shown = [track for track in basis if in_view[self._tracks.rows_of(track)].any()]
        visits = [self._visit(query, track, basis[track]) for track in shown]
        return sorted(visits, key=_in_order_of_time)

    def _visit(self, query: _Query, track: int, basis: Basis) -> Visit:
        rows = self._tracks.rows_of(track)
        rows = rows[self._rows.unexpired(rows)]
        row = int(rows[query.distances(self._vectors[rows]).argmin()])
        times = self._rows.time[rows][~np.isnan(self._rows.time[rows])].tolist()
        entry, start = min(times, default=None), self._rows.cell("start", row)
        offset = entry
        if entry is not None and entry > FIRST_DATE:
            offset = None if start is None else round(entry - start, 3)
        video = self._rows.cell("video", row)
        if self._rows.cell("cut", row):  # A crop that was cut here is named after its video's file.
            video = self._rows.cell("image_id", row).rpartition("/")[0]
        return Visit(
            track=self._rows.name_of(track),
            camera_id=self._rows.cell("camera_id", row),
            entry=entry,
            exit=max(times, default=None),
            video=video,
            offset=offset,
            basis=basis,
            distance=float(query.distances(self._tracks.of(np.array([track])))[0]),
            person_id=self._rows.cell("person_id", row),
            images=len(rows),
            image_id=self._rows.cell("image_id", row),
            path=self._paths([row])[0],
        )


def _in_order_of_time(visit: Visit) -> tuple[float, float]:
    """Those with no time come last, the nearest first."""
    return math.inf if visit.entry is None else visit.entry, visit.distance
