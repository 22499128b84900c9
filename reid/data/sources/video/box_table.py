"""A video's boxes, kept on disk, because a day of a busy camera has tens of millions."""

import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

FRAMES_IN_A_BLOCK = 1024


class BoxTable:
    """Takes tables of numbers with a `frame` and a `track`, whose rows may come in any order.

    Iterating gives them back in the order of their frames, a block of whole frames at a time.
    """

    def __init__(self, parts: Iterable[pd.DataFrame]) -> None:
        # The file has no name, so not even a killed process leaves it behind.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)
        self.count = self.last_frame = 0
        self.any_tracked = False
        for part in parts:
            self._columns = part.columns
            for _, rows in part.groupby(part.frame // FRAMES_IN_A_BLOCK):
                start = self._file.tell()
                size = self._file.write(rows.to_numpy(np.float64).tobytes())
                self._pieces[int(rows.frame.iloc[0]) // FRAMES_IN_A_BLOCK].append((start, size))
                self.count += len(rows)
                self.last_frame = max(self.last_frame, int(rows.frame.max()))
                self.any_tracked |= bool(rows.track.max() >= 0)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        for block in sorted(self._pieces):
            stored = bytearray()
            for start, size in self._pieces[block]:
                self._file.seek(start)
                stored += self._file.read(size)
            numbers = np.frombuffer(stored).reshape(-1, len(self._columns))
            rows = pd.DataFrame(numbers, columns=self._columns)
            rows = rows.astype({"frame": "int64", "track": "int64"})
            yield rows.sort_values("frame", kind="stable", ignore_index=True)
