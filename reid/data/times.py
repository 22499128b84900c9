"""Times as people write them, and as tables hold them: in seconds."""

import math
from contextlib import suppress
from datetime import UTC, datetime

from dateutil.parser import parse

from reid.data.tracks import FIRST_DATE
from reid.errors import ReidError

Moment = float | str | datetime


def read_time(value: Moment) -> float:
    """A number of seconds as it is, and a date as seconds since 1970. One with no zone is UTC."""
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    with suppress(ValueError):
        if math.isfinite(seconds := float(str(value).replace(",", "."))):
            return seconds / 1000 if seconds > 1000 * FIRST_DATE else seconds  # Milliseconds.
    with suppress(ValueError):
        return read_time(datetime.fromisoformat(str(value)))
    with suppress(ValueError, OverflowError):
        # Another way to write a date counts only if neither order of day and month, nor a part
        # that it leaves out, can change it.
        text = str(value)
        first = parse(text, default=datetime(2000, 1, 1), dayfirst=not text[:4].isdecimal())
        if first == parse(text, default=datetime(2001, 3, 3)):
            return read_time(first)
    raise ReidError(f"{value} is not a time, or is ambiguous. Give seconds, or 2026-01-14T08:00.")


def time_text(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if not FIRST_DATE < seconds < 1000 * FIRST_DATE:
        return f"{seconds:.1f} s"
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M:%S")
