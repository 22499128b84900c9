"""Progress as plain log lines, which stay readable when several stages print at once."""

import logging
import time
from collections import deque
from datetime import timedelta

log = logging.getLogger(__name__)
RECENT_LINES = 4


class Progress:
    """Logs the share done and the time left, at most every `interval` seconds.

    The time left follows the pace since the last few lines, because other stages come and go.
    The first step is not timed, because it includes starting up.
    """

    def __init__(self, label: str, total: float, done: float = 0, interval: float = 15) -> None:
        self.label, self.total, self.done, self.interval = label, total, done, interval
        self._lines: deque[tuple[float, float]] = deque(maxlen=RECENT_LINES)

    def advance(self, count: float = 1, note: str = "") -> None:
        self.done += count
        if not self._lines:
            self._lines.append((time.monotonic(), self.done))
        now, (logged, done_at_last_line) = time.monotonic(), self._lines[-1]
        if now - logged < self.interval or self.done <= done_at_last_line:
            return
        then, done_then = self._lines[0]
        self._lines.append((now, self.done))
        pace = (now - then) / (self.done - done_then)
        left = timedelta(seconds=round(pace * max(self.total - self.done, 0)))
        share = min(100 * self.done // self.total, 100)
        log.info("%s: %d%%, %s left%s", self.label, share, left, note and f" ({note})")
