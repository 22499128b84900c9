"""A video's boxes, kept on disk, because a day of a busy camera has tens of millions."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

FRAMES_IN_A_BLOCK = 1024


class BoxTable:
    """Takes tables of numbers with a `frame` and a `track`, whose rows may come in any order.

    Iterating gives them back in the order of their frames, a block of whole frames at a time.
    """

    def __init__(self, parts: Iterable[pd.DataFrame]) -> None:
        self._folder = Path(tempfile.mkdtemp(prefix="reid-boxes-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        self.count = self.last_frame = 0
        self.all_tracked = True
        for part in parts:
            self._columns = part.columns
            for block, rows in part.groupby(part.frame // FRAMES_IN_A_BLOCK):
                with (self._folder / f"{block}").open("ab") as file:
                    file.write(rows.to_numpy(np.float64).tobytes())
                self.count += len(rows)
                self.last_frame = max(self.last_frame, int(rows.frame.max()))
                self.all_tracked &= bool(rows.track.min() >= 0)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for file in sorted(self._folder.iterdir(), key=lambda file: int(file.name)):
            numbers = np.fromfile(file).reshape(-1, len(self._columns))
            rows = pd.DataFrame(numbers, columns=self._columns)
            rows = rows.astype({"frame": "int64", "track": "int64"})
            yield rows.sort_values("frame", kind="stable", ignore_index=True)
