"""Progress as plain log lines, which stay readable when several stages print at once."""

import logging
import time
from datetime import timedelta

log = logging.getLogger(__name__)


class Progress:
    """Logs the share done and the time left, at most every `interval` seconds."""

    def __init__(self, label: str, total: float, done: float = 0, interval: float = 15) -> None:
        self.label, self.total, self.done, self.interval = label, total, done, interval
        self._first = done
        self._started = self._logged = time.monotonic()

    def advance(self, count: float = 1, note: str = "") -> None:
        self.done += count
        now = time.monotonic()
        if now - self._logged < self.interval:
            return
        self._logged = now
        pace = (now - self._started) / (self.done - self._first)
        left = timedelta(seconds=round(pace * max(self.total - self.done, 0)))
        share = min(100 * self.done // self.total, 100)
        log.info("%s: %d%%, %s left%s", self.label, share, left, note and f" ({note})")
