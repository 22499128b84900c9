"""A gallery and its model in memory, for many searches."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid.arrays import Floats, Ints
from reid.data.features import FeatureTable
from reid.data.images import Picture, is_one_picture
from reid.data.times import Moment, read_time
from reid.data.tracks import track_names
from reid.errors import ReidError, require_choice
from reid.evaluation.calibration import FALSE_MATCH_RATE, Threshold
from reid.models.embedding import Model
from reid.search.answers import Answer, Hit
from reid.search.building import calibration_of, require_same_model, searchable
from reid.search.expiry import expired

Grouping = Literal["image", "person", "track"]
# So many more than are asked for are measured exactly, in case rounding has swapped a few.
SPARE = 8


@dataclass(frozen=True)
class Track:
    """A query that is a track of the gallery itself. Its own images are left out of the answer."""

    track_id: str
    camera_id: str | None = None


@dataclass(frozen=True)
class Stored:
    """A query that is one image of the gallery itself, which is left out of the answer."""

    image_id: str


Query = Picture | Sequence[Picture] | Track | Stored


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
        self._files = files
        require_same_model(table, model)
        self.model, self.uri, self._index = model, table.model["uri"], index
        self._calibration, self._keep_days = calibration_of(table), table.notes.get("keep_days")
        self.table, self.timezone = searchable(table), table.notes.get("timezone", "UTC")
        self._vectors = self.table.embeddings.astype(np.float32, copy=False)
        self._norms = np.einsum("ij,ij->i", self._vectors, self._vectors)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def cameras(self) -> list[str]:
        return sorted(self.table.rows.camera_id.dropna().unique())

    def search(
        self,
        query: Query,
        *,
        top: int = 10,
        by: Grouping = "image",
        cameras: Collection[str] | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
        false_match_rate: float = FALSE_MATCH_RATE,
    ) -> Answer:
        """The `top` images, people or tracks nearest to one image, or to several of one person.

        The distance from several images is their root mean square. It ranks as their mean vector
        would, and unlike the distance from that, it keeps the verdict's false-match rate.
        """
        require_choice("The grouping", by, ("image", "person", "track"))
        if top < 1:
            raise ReidError("top must be 1 or more.")
        threshold = self._threshold(false_match_rate)
        name, vectors, own = self._read_query(query)
        allowed = self._allowed(cameras, since, until)
        allowed[own] = False
        found = self._nearest(vectors.mean(0), allowed, top, by)
        squares = [((self._vectors[found] - vector) ** 2).sum(1) for vector in vectors]
        distances = np.sqrt(np.mean(squares, axis=0))
        order = np.lexsort((found, distances))[:top]
        hits = self._hits(found[order], distances[order], allowed, by, threshold)
        match = any(hit.match for hit in hits) if threshold else None
        return Answer(
            name, match, hits, self.uri, len(self), threshold, false_match_rate, self.timezone
        )

    def path_of(self, image_id: str) -> Path:
        return Path(self._paths([self._row_of(image_id)])[0])

    def _paths(self, rows: Sequence[int]) -> list[str]:
        if self._files:
            return self._files(self.table.rows.iloc[list(rows)])
        return [self._columns["path"][row] for row in rows]

    def _threshold(self, rate: float) -> Threshold | None:
        if not 0 < rate < 1:
            raise ReidError("The false-match rate is a share between 0 and 1, such as 0.05.")
        return self._calibration.threshold(rate)

    @cached_property
    def _rows_by_id(self) -> dict[str, int]:
        return {image_id: row for row, image_id in enumerate(self.table.rows.image_id)}

    def _row_of(self, image_id: str) -> int:
        row = self._rows_by_id.get(image_id)
        if row is None or not self._allowed_by_age(self.table.rows.iloc[[row]]).all():
            raise ReidError(f"The gallery has no image {image_id}.")
        return row

    def _allowed_by_age(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        if self._keep_days:
            return ~expired(rows, self._keep_days).to_numpy()
        return np.ones(len(rows), bool)

    def _read_query(self, query: Query) -> tuple[str, Floats, list[int]]:
        """Its name, its vectors, and its own rows in the gallery."""
        if isinstance(query, Stored):
            own = [self._row_of(query.image_id)]
            return str(self.path_of(query.image_id)), self._vectors[own], own
        if isinstance(query, Track):
            own = self._rows_of_track(query)
            return self._paths(own[:1])[0], self._vectors[own], own
        pictures = cast(Sequence[Picture], [query] if is_one_picture(query) else query)
        if not len(pictures):
            raise ReidError("A query needs at least one image.")
        name = str(pictures[0]) if isinstance(pictures[0], str | Path) else "query"
        return name, self.model.embed(pictures), []

    def _rows_of_track(self, track: Track) -> list[int]:
        rows = self.table.rows
        rows = rows[(rows.track_id == track.track_id) | (track_names(rows) == track.track_id)]
        rows = rows[self._allowed_by_age(rows)]
        if track.camera_id is not None:
            rows = rows[rows.camera_id == track.camera_id]
        names = list(track_names(rows).unique())
        if len(names) != 1:
            choices = f" Name one of: {', '.join(names[:10])}." if names else ""
            raise ReidError(f"The gallery has {len(names)} tracks named {track.track_id}.{choices}")
        return list(rows.index)

    def _allowed(
        self, cameras: Collection[str] | None, since: Moment | None, until: Moment | None
    ) -> NDArray[np.bool_]:
        rows = self.table.rows
        allowed = self._allowed_by_age(rows)
        if cameras:
            wanted = [cameras] if isinstance(cameras, str) else list(map(str, cameras))
            for camera in wanted:
                require_choice("The camera", camera, self.cameras)
            allowed &= rows.camera_id.isin(wanted).to_numpy()
        if (since is not None or until is not None) and rows.time.isna().all():
            raise ReidError("The gallery's images have no times. Give its manifest a column time.")
        if since is not None:
            allowed &= rows.time.to_numpy() >= read_time(since, self.timezone)
        if until is not None:
            allowed &= rows.time.to_numpy() <= read_time(until, self.timezone)
        return allowed

    def _nearest(self, centre: Floats, allowed: NDArray[np.bool_], top: int, by: Grouping) -> Ints:
        """A few more than `top` rows, of which each is the nearest of its group."""
        if self._index is not None and by == "image" and allowed.all():
            found = self._index.search(centre[None], min(top, len(self)))[1][0]
            return np.asarray(found[found >= 0])
        scores = self._vectors @ (-2 * centre)
        scores += self._norms
        scores[~allowed] = np.inf
        count = top + SPARE
        while True:
            if count < len(scores):
                found = np.argpartition(scores, count)[:count]
            else:
                found = np.arange(len(scores))
            found = found[np.argsort(scores[found], kind="stable")]
            best = found[allowed[found]]
            if by != "image":
                best = best[np.sort(np.unique(self._groups[by][best], return_index=True)[1])]
            if len(best) >= top or count >= len(scores):
                return best[: top + SPARE]
            count *= 8

    @cached_property
    def _groups(self) -> dict[str, Ints]:
        """An image with no person is grouped by its track, and one with no track stands alone."""
        rows = self.table.rows
        tracks = "track " + track_names(rows) + " " + rows.person_id.fillna("")
        tracks = tracks.fillna("image " + rows.image_id)
        people = ("person " + rows.person_id).fillna(tracks)
        return {"track": pd.factorize(tracks)[0], "person": pd.factorize(people)[0]}

    @cached_property
    def _columns(self) -> dict[str, Any]:
        names = ("image_id", "person_id", "camera_id", "path", "track_id", "time")
        return {name: self.table.rows[name].array for name in names}

    def _hits(
        self,
        found: Ints,
        distances: Floats,
        allowed: NDArray[np.bool_],
        by: Grouping,
        threshold: Threshold | None,
    ) -> list[Hit]:
        sizes = np.ones(len(found), int)
        if by != "image":
            sizes = np.bincount(self._groups[by][allowed], minlength=1)[self._groups[by][found]]
        hits, paths = [], self._paths(found.tolist())
        for n, (row, distance) in enumerate(zip(found, distances.tolist(), strict=True)):
            cells: dict[str, Any] = {name: column[row] for name, column in self._columns.items()}
            cells = {name: None if pd.isna(cell) else cell for name, cell in cells.items()}
            cells["path"] = paths[n]
            match = distance < threshold.distance if threshold else None
            hits.append(Hit(n + 1, distance=distance, match=match, images=int(sizes[n]), **cells))
        return hits
