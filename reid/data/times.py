"""Times as people and recorders write them, and as tables hold them: in seconds.

A time that names no zone is in the `zone` that is passed, which is `dataset.timezone`.
"""

import math
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

from dateutil.parser import parse

from reid.data.tracks import FIRST_DATE
from reid.errors import ReidError

Moment = float | str | date
DAYS_AGO = {"today": 0, "yesterday": 1}
LAST_DATE = datetime(2100, 1, 1, tzinfo=UTC).timestamp()
# Digits that spell a date of this century: 20260114, and with 08, 00, 00 and milliseconds after it.
COMPACT = re.compile(r"20\d\d[01]\d[0-3]\d(\d{4}(\d\d(\d{3})?)?)?")
DATE = r"(?P<year>20\d\d)(?P<mark>[-_./]?)(?P<month>0[1-9]|1[0-2])(?P=mark)(?P<day>[0-3]\d)"
CLOCK = (
    r"(?P<hour>[0-2]\d|\d(?=[-_.:h]))[-_.:h]?(?P<minute>[0-5]\d)"
    r"(?:[-_.:m]?(?P<second>[0-5]\d)(?:\.?(?P<milli>\d{3}))?)?(?!\d)"
    r"(?:[-_ ]?(?P<half>[AP]M)(?![a-z]))?"
    # After a clock, -0800 is a zone, and -083000 the recording's end.
    r"(?:[_ ]?(?P<zone>(?:Z|UTC)(?![a-z])|[-+](?:0\d|1[0-4]):?(?:00|30|45)(?!\d|[.:]\d\d)))?"
)
DATE_ALONE = re.compile(rf"(?<!\d){DATE}(?!\d)")
DATE_AND_CLOCK = re.compile(rf"(?<!\d){DATE}(?:[-_T./ ]{{0,3}}| at ){CLOCK}", re.IGNORECASE)
DAY_OR_MONTH_FIRST = re.compile(r"(?<!\d)(\d\d)([-_.])(\d\d)\2(20\d\d)(?!\d)")
SECONDS_SINCE_1970 = re.compile(r"(?<!\d)1[4-9]\d{8}(\d{3})?(?!\d)")
# Zones differ from UTC by quarters of an hour, and a recorder's two clocks by a few seconds.
ZONE_STEP, WIDEST_ZONE, CLOCK_TOLERANCE = 900, 14 * 3600, 30


def read_time(value: Moment, zone: str = "UTC") -> float:
    """A date as seconds since 1970, and a smaller number of seconds as it is."""
    if isinstance(value, datetime):
        return instant(value, zone)
    text = str(value).strip()
    if COMPACT.fullmatch(digits := text.removesuffix(".0")):
        with suppress(ValueError):
            return instant(_as_date(DATE_AND_CLOCK.match(digits.ljust(12, "0"))), zone)
    elif (seconds := _as_number(text)) is not None:
        return seconds
    if (written := _as_written(text)) is None:
        raise ReidError(
            f"{value} is not a time, or is ambiguous. Give seconds, or 2026-01-14T08:00."
        )
    return instant(written, zone)


def read_span(value: Moment, zone: str) -> tuple[float, float]:
    """The first and the last instant that it stands for: a date with no clock is a whole day."""
    if (day := _as_day(value, zone)) is None:
        return (seconds := read_time(value, zone)), seconds
    midnight = datetime.combine(day, datetime.min.time(), ZoneInfo(zone))
    next_midnight = (midnight + timedelta(days=1)).timestamp()
    return midnight.timestamp(), math.nextafter(next_midnight, 0)


def _as_day(value: Moment, zone: str) -> date | None:
    if isinstance(value, date):
        return None if isinstance(value, datetime) else value
    text = str(value).strip().lower()
    if text in DAYS_AGO:
        return datetime.now(ZoneInfo(zone)).date() - timedelta(days=DAYS_AGO[text])
    if DATE_ALONE.fullmatch(text):
        return datetime.fromtimestamp(read_time(text), UTC).date()
    written = _as_written(text) if _as_number(text) is None else None
    has_clock = written is None or written.time() != datetime.min.time() or ":" in text
    return None if written is None or has_clock or "t00" in text else written.date()


def instant(moment: datetime, zone: str) -> float:
    """Refuses a local time that daylight saving skips or repeats."""
    if moment.tzinfo:
        return moment.timestamp()
    first, second = (moment.replace(tzinfo=ZoneInfo(zone), fold=fold) for fold in (0, 1))
    if first.utcoffset() != second.utcoffset():
        raise ReidError(
            f"The clocks of {zone} changed around {moment}, so it is not one instant. Add its "
            f"offset, as in {first.isoformat()}."
        )
    return first.timestamp()


def time_text(seconds: float | None, zone: str = "UTC") -> str:
    if seconds is None:
        return ""
    if not FIRST_DATE < seconds < LAST_DATE:
        return f"{seconds:.1f} s"
    return datetime.fromtimestamp(seconds, ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M:%S %Z")


def recording_start(path: str, created: str, zone: str) -> float | None:
    """When a recording began: by its path, as recorders write it, or else by its metadata.

    A name is usually in local time and metadata in UTC. Where they differ by just a zone's offset,
    that settles the name's zone, also in an hour that daylight saving repeats.
    """
    named, stamped = date_in_path(path), _as_written(created)
    if stamped and stamped.year < 2000:  # A recorder with no clock writes 1904 or 1970.
        stamped = None
    if named and not named.tzinfo and stamped and stamped.tzinfo:
        as_if_utc = named.replace(tzinfo=UTC).timestamp()
        ahead = as_if_utc - stamped.timestamp()
        offset = round(ahead / ZONE_STEP) * ZONE_STEP
        # An offset of 0 says nothing, since many recorders write their local time as UTC.
        if 3600 <= abs(offset) <= WIDEST_ZONE and abs(ahead - offset) <= CLOCK_TOLERANCE:
            return as_if_utc - offset
    moment = named or stamped
    return instant(moment, zone) if moment else None


def date_in_path(path: str) -> datetime | None:
    """`path` has no suffix. The date may be in its folders, and the clock further down."""
    *folders, name = DAY_OR_MONTH_FIRST.sub(_year_first, path).split("/")
    with suppress(ValueError):
        if found := DATE_AND_CLOCK.search(name):
            return _as_date(found)
        if found := SECONDS_SINCE_1970.search(name):
            return datetime.fromtimestamp(read_time(found[0]), UTC)
        above = "/".join(folders)
        if not (dates := list(DATE_ALONE.finditer(above))):
            return _as_date(found) if (found := DATE_AND_CLOCK.search(above)) else None
        day, below = dates[-1][0], above[dates[-1].end() :].split("/")
        hours = [folder for folder in below if re.fullmatch(r"[0-2]\d", folder)]
        # 08/door/15.20 is a quarter past eight, and door/15.20 twenty past three.
        if hours and re.fullmatch(r"[0-5]\d([-_.:]?[0-5]\d)?", name):
            name = f"{hours[0]}{name}"
        clock = re.search(r"(?<![a-z\d])\d\d[-_.:h]?\d\d.*", name, re.IGNORECASE)
        if found := DATE_AND_CLOCK.match(
            f"{day}T{clock[0]}" if clock else above[dates[-1].start() :]
        ):
            return _as_date(found)
    return None


def _year_first(found: re.Match[str]) -> str:
    """14.01.2026 as 2026-01-14. A date that may have its day or its month first stays unread."""
    written = _as_written(f"{found[1]}.{found[3]}.{found[4]}")
    return written.date().isoformat() if written else "date"


def _as_date(found: re.Match[str] | None) -> datetime:
    if found is None:
        raise ValueError("there is no date")
    year, month, day, hour, minute, second, milli = (
        int(found[part] or 0)
        for part in ("year", "month", "day", "hour", "minute", "second", "milli")
    )
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"].upper() == "PM")
    moment = datetime(year, month, day, hour, minute, second) + timedelta(milliseconds=milli)
    zone = (found["zone"] or "").upper().replace("UTC", "Z")
    return datetime.fromisoformat(moment.isoformat() + zone)


def _as_number(text: str) -> float | None:
    """Seconds; or the milliseconds, microseconds or nanoseconds of a date."""
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    for scale in (1, 1e3, 1e6, 1e9):
        if math.isfinite(number) and number / scale < LAST_DATE:
            return number / scale if scale == 1 or number / scale > 10 * FIRST_DATE else None
    return None


def _as_written(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    if found := DATE_AND_CLOCK.fullmatch(text):
        with suppress(ValueError):
            return _as_date(found)
    with suppress(ValueError, OverflowError):
        # Another way to write a date counts only if neither order of day and month, nor a part
        # that it leaves out, can change it.
        first = parse(text, default=datetime(2000, 1, 1), dayfirst=not text[:4].isdecimal())
        if first == parse(text, default=datetime(2001, 3, 3)):
            return first
    return None
