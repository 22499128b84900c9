"""The pictures that the search page has sent. They give a search an address.

They are kept only in memory, and for a day at most, since they may show anybody.
"""

import secrets
import threading

from cachetools import TTLCache

from reid.errors import ReidError

MOST_BYTES, SECONDS = 256 * 2**20, 24 * 3600


class Queries:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: TTLCache[str, list[bytes]] = TTLCache(
            MOST_BYTES, SECONDS, getsizeof=lambda files: sum(map(len, files))
        )

    def add(self, files: list[bytes]) -> str:
        with self._lock:
            self._kept[name := secrets.token_hex(8)] = files
        return name

    def files(self, name: str) -> list[bytes]:
        with self._lock:
            files = self._kept.get(name)
        if files is None:
            raise ReidError(
                "The picture of this search is gone: the server keeps it for a day, and not over "
                "a restart. Choose it again."
            )
        return files
