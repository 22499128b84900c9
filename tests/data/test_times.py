"""Times in names, paths, metadata, manifests and commands."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from reid.data.sources.manifest import read_manifest
from reid.data.times import read_time, recording_start, time_text
from reid.errors import ReidError

TOKYO, PARIS = "Asia/Tokyo", "Europe/Paris"
QUARTER_PAST_EIGHT = datetime(2026, 3, 2, 8, 15, tzinfo=ZoneInfo(TOKYO)).timestamp()


@pytest.mark.parametrize(
    "path",
    [
        "door/2026-03-02_08-15-00",
        "CAM2001_20260302081500",
        "ch01_20260302081500_20260302083000",
        "20260302-081500-083000",
        "2026-03-02T08-15-00+0900",
        "2026-03-01T15-15-00-0800",
        "2026-03-01T23:15:00Z",
        "Door 2026-03-02 08.15.00 AM",
        "Door 2026-03-02 at 8.15.00 am",
        "1772406900",
        "door_1772406900000",
        "2026-03-02/08/door/15.00",
        "2026/03/02/door/081500",
        "door/20260302/08-15",
        "2026-03-02/001/dav/08/08.15.00-08.30.00[R][0@0][0]",
        "door/2026-03-02_08-15-00/video",
    ],
)
def test_a_recorders_path_gives_the_right_instant(path):
    assert recording_start(path, "", TOKYO) == QUARTER_PAST_EIGHT


@pytest.mark.parametrize("path", ["door/monday", "02-03-2026_08-15-00", "2026-03-02/a", "IMG_1234"])
def test_a_path_without_one_clear_time_gives_none(path):
    assert recording_start(path, "1970-01-01T00:00:00Z", TOKYO) is None


def test_metadata_settles_the_zone_of_a_name_unless_it_only_repeats_it():
    name = "2026-03-02_08-15-00"
    assert recording_start(name, "2026-03-01T23:15:02.000000Z", "UTC") == QUARTER_PAST_EIGHT
    assert recording_start(name, "2026-03-02T08:15:00.000000Z", TOKYO) == QUARTER_PAST_EIGHT
    assert recording_start("a", "2026-03-01T23:15:00.000000Z", PARIS) == QUARTER_PAST_EIGHT


def test_daylight_saving():
    before, after = (read_time(f"2026-03-29 0{hour}:30", PARIS) for hour in (1, 3))
    assert after - before == 3600
    assert [time_text(t, PARIS)[11:] for t in (before, after)] == ["01:30:00 CET", "03:30:00 CEST"]
    for skipped_or_repeated in ("2026-03-29 02:30", "2026-10-25 02:30"):
        with pytest.raises(ReidError, match="clocks of Europe/Paris changed"):
            read_time(skipped_or_repeated, PARIS)
    first, second = (
        recording_start("2026-10-25_02-30-00", f"2026-10-25T0{hour}:30:00Z", PARIS)
        for hour in (0, 1)
    )
    assert second - first == 3600


def test_digits_that_spell_a_date_are_one():
    assert (
        read_time("20260302081500", TOKYO)
        == read_time(20260302081500.0, TOKYO)
        == QUARTER_PAST_EIGHT
    )
    assert read_time("20260302", TOKYO) == QUARTER_PAST_EIGHT - 8.25 * 3600
    assert read_time("12,5", TOKYO) == 12.5
    for wrong in ("20261399081500", "5e10", "nan", "tomorrow"):
        with pytest.raises(ReidError, match="not a time"):
            read_time(wrong)


def test_a_spreadsheets_days_are_refused_unless_they_are_a_videos_seconds(tmp_path):
    (path := tmp_path / "m.csv").write_text("path,camera,time\na.jpg,1,46036.33\nb.jpg,1,46037.5\n")
    with pytest.raises(ReidError, match="a spreadsheet's days"):
        read_manifest(path, tmp_path)
    path.write_text("path,camera,time,video\na.jpg,1,46036.33,v\n")
    assert read_manifest(path, tmp_path).entries[0].time == 46036.33


SPELLINGS = [
    *(
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S%z",
        "%Y%m%d%H%M%S",
        "%Y%m%d_%H%M%S",
        "%Y%m%dT%H%M%S%z",
    ),
    *("%Y-%m-%d_%H-%M-%S", "%Y.%m.%d %I.%M.%S %p", "%d.%m.%Y %H:%M:%S", "%m-%d-%Y %H:%M:%S"),
]


def test_any_spelling_is_read_right_or_refused():
    rng, refused, tries = np.random.default_rng(0), 0, 400
    for _ in range(tries):
        zone, spelling = (
            str(rng.choice(["UTC", TOKYO, PARIS, "America/St_Johns"])),
            rng.choice(SPELLINGS),
        )
        moment = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=int(rng.integers(3e7)))
        text = moment.astimezone(ZoneInfo(zone)).strftime(spelling)
        try:
            assert read_time(text, zone) == moment.timestamp(), text
            assert recording_start(f"door/ch2_{text}", "", zone) == moment.timestamp(), text
        except ReidError:
            refused += 1
    assert 0 < refused < 0.12 * tries
