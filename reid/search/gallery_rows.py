"""Finding rows of a loaded gallery: by image, track, group, camera and time."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from reid.arrays import Ints
from reid.data.times import read_span
from reid.data.tracks import track_codes, track_names
from reid.errors import ReidError, require_choice
from reid.search.expiry import expired
from reid.search.options import SearchOptions, Track, listed

Mask = NDArray[np.bool_]
MOST_NAMED = 10


class GalleryRows:
    """`groups` are those of `reid link`, and are missing where it has not run."""

    def __init__(
        self, rows: pd.DataFrame, keep_days: float | None, groups: "pd.Series[str] | None"
    ) -> None:
        self.rows, self._keep_days = rows, keep_days
        self.track = track_codes(rows)
        self.group = np.full(len(rows), -1) if groups is None else pd.factorize(groups)[0]
        self.time: NDArray[np.float64] = rows.time.to_numpy()

    @cached_property
    def person(self) -> Ints:
        """An image with no person is taken with its track."""
        people = pd.factorize(self.rows.person_id)[0]
        return np.where(people >= 0, people, people.max(initial=0) + 1 + self.track)

    @cached_property
    def _camera_codes(self) -> tuple[Ints, list[str]]:
        codes, names = pd.factorize(self.rows.camera_id, sort=True)
        return codes, names.tolist()

    @property
    def cameras(self) -> list[str]:
        return self._camera_codes[1]

    def cell(self, name: str, row: int) -> Any:
        """None where it is missing, or where the gallery has no such column."""
        value = self._columns[name][row] if name in self._columns else None
        return None if pd.isna(value) else value

    @cached_property
    def _columns(self) -> dict[str, Any]:
        return {name: self.rows[name].array for name in self.rows}

    def unexpired(self, rows: Any = slice(None)) -> Mask:
        chosen = self.rows[["time", "modified"] if self._keep_days else []].iloc[rows]
        if self._keep_days:
            return ~expired(chosen, self._keep_days).to_numpy()
        return np.ones(len(chosen), bool)

    def allowed(self, options: SearchOptions, zone: str) -> Mask:
        """The rows that pass a search's filters."""
        allowed = self.unexpired()
        if wanted := listed(options.cameras):
            for camera in wanted:
                require_choice("The camera", camera, self.cameras)
            allowed &= np.isin(self._camera_codes[0], list(map(self.cameras.index, wanted)))
        if options.since is None and options.until is None:
            return allowed
        if np.isnan(self.time).all():
            raise ReidError("The gallery's images have no times. Give its manifest a column time.")
        first = -np.inf if options.since is None else read_span(options.since, zone)[0]
        last = np.inf if options.until is None else read_span(options.until, zone)[1]
        if first > last:
            raise ReidError(f"The search would end at {options.until}, before {options.since}.")
        return allowed & (self.time >= first) & (self.time <= last)

    @cached_property
    def _image_ids(self) -> "pd.Index[str]":
        return pd.Index(self.rows.image_id)

    def row_of(self, image_id: str) -> int:
        rows = self._image_ids.get_indexer_for([image_id])
        if rows[0] < 0 or not self.unexpired(rows[:1]).all():
            raise ReidError(f"The gallery has no image {image_id}.")
        return int(rows[0])

    @cached_property
    def _names(self) -> "pd.Series[str]":
        """Each track's name, by its code. An image with no track goes by its own id."""
        firsts = self.rows.iloc[np.unique(self.track, return_index=True)[1]]
        return track_names(firsts).fillna(firsts.image_id).reset_index(drop=True)

    def name_of(self, track: int) -> str:
        return str(self._names[track])

    def tracks_named(self, track: Track) -> Ints:
        """The codes of one track, of which it has several if a reviewer has split it."""
        names = self._names
        wanted = "/".join(filter(None, [track.camera_id, track.track_id]))
        fitting = names[names == wanted]
        if fitting.empty:
            # The name may leave out the camera, or the recording between the camera and the id.
            camera, _, last = wanted.rpartition("/")
            near = names[names.str.endswith(f"/{last}")]
            fitting = near[near.str.startswith(f"{camera}/") | near.str.endswith(f"/{wanted}")]
        if fitting.nunique() > 1:
            choices = ", ".join(fitting.unique()[:MOST_NAMED])
            raise ReidError(f"{fitting.nunique()} tracks fit {wanted}. Name one of: {choices}.")
        codes = fitting.index.to_numpy()
        if not self.unexpired(np.isin(self.track, codes)).any():
            raise ReidError(f"The gallery has 0 tracks named {wanted}. Name one as CAMERA/TRACK.")
        return codes
