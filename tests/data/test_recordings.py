"""Videos as recorders write them, in the folders where they put them."""

import json
import os
import time
from pathlib import Path, PurePosixPath

import av
import numpy as np
import pytest

from reid import api
from reid.data.sources.scanning import scan_source
from reid.data.sources.video.frames import BadVideoError, VideoFile, is_video
from reid.data.sources.video.layouts import with_cameras
from reid.errors import ReidError
from tests.videos import RATE, film, scene, write_boxes, write_video
from tests.workspaces import run

FRAMES, ROWS, _ = scene(range(4), camera=0)
LAYOUTS = [
    "{day}/{hour}/{camera}/15.20.mp4",
    "{camera}/{weekday}/a{hour}.mp4",
    "{camera}_{compact}{hour}1500.mp4",
    "nvr/{day}/{camera}-{compact}-{hour}1500.mp4",
    "{camera}/{day}/{hour}.mp4",
    "site/{camera}/2026/03/{hour}/a.mp4",
    "2026/03/{hour}/{camera}/081500.mp4",
    "{camera}/{compact}{hour}1500.mp4",
    "{part}/{camera}/{hour}.mp4",
]


def cameras(paths, layout=None):
    listing = with_cameras(Path("source"), list(map(PurePosixPath, paths)), layout)
    return [entry.camera_id for entry in listing.entries], listing.layout


def aged(folder):
    for file in folder.rglob("*"):
        os.utime(file, (time.time() - 60,) * 2)
    return folder


def test_any_layout_is_read_right_or_refused_and_holds_when_a_camera_is_gone():
    rng, refused, tries = np.random.default_rng(0), 0, 200
    for _ in range(tries):
        layout, paths, wanted = rng.choice(LAYOUTS), [], []
        names = [["door", "hall"], ["ch01", "ch02", "ch03"], ["door"]][rng.integers(3)]
        for camera in names:
            for day in range(2, 2 + rng.integers(1, 3)):
                fields = {
                    "day": f"2026-03-0{day}",
                    "compact": f"2026030{day}",
                    "hour": f"0{day + 5}",
                }
                fields |= {
                    "weekday": ["mon", "tue"][day - 2],
                    "part": "old" if len(names) > 1 and day == 2 else "new",
                }
                if len(names) > 1 or "part" not in layout:
                    paths.append(layout.format(camera=camera, **fields))
                    wanted.append(camera)
        try:
            found, stored = cameras(paths)
        except ReidError as error:
            assert "--layout" in str(error)
            refused += 1
            continue
        assert found == wanted, paths
        assert cameras(paths[:1], stored)[0] == wanted[:1], (paths, stored)
    assert 0 < refused < 0.15 * tries


def test_the_layout_video_keeps_its_cameras_but_takes_no_date_for_one():
    assert cameras(["door/x/a.mp4", "hall/b.mp4"], "video") == (["door", "hall"], "video")
    assert cameras(["door.mp4", "hall.mp4"], "video")[0] == ["door", "hall"]
    assert cameras(["door/2026-03-02/a.mp4", "door/2026-03-03/a.mp4"], "video")[0] == ["door"] * 2


def test_check_shows_cameras_times_and_boxes_and_init_stores_the_reading(tmp_path):
    for camera, name in enumerate(["door", "hall"]):
        film(tmp_path / f"nvr/2026-03-02/08/{name}/15.20.mp4", range(10), camera)
    write_boxes(tmp_path / "nvr/2026-03-02/08/hall/15.20.txt", [[1, 1, 9, 9, 4, 9]])
    options = ["--layout", "*/*/{camera}/*", "--timezone", "Asia/Tokyo"]
    report = json.loads(run("reid", "check", aged(tmp_path / "nvr"), *options, "--json").stdout)
    assert "camera door" in report["reading"] and "2026-03-02 08:15:20 JST" in report["reading"]
    assert "boxes as x,y,w,h; frames from 1" in report["reading"]
    assert report["problems"][0].startswith("camera hall gives no crops; 1 boxes too small")
    run("reid", "init", tmp_path / "site", "--source", tmp_path / "nvr", TZ="Europe/Paris")
    params = (tmp_path / "site/params.yaml").read_text("utf-8")
    assert "Europe/Paris" in params and "video:*/*/{camera}/**/*" in params


def test_one_clip_is_embedded_and_searched_in_its_own_zone(tmp_path):
    film(clip := tmp_path / "source/door_20260302081500.mp4", range(2), 0)
    aged(tmp_path)
    table = api.embed(clip, tmp_path / "g.parquet", "lomo", timezone="Asia/Tokyo")
    gallery = api.Gallery(tmp_path / "g.parquet")
    assert set(table.rows.camera_id) == {"door"}
    for since, zone, found in [("08:15", "", True), ("08:16", "", False), ("08:15", "Z", False)]:
        assert (
            bool(gallery.search(table.rows.path[0], since=f"2026-03-02T{since}{zone}").hits)
            == found
        )


@pytest.mark.parametrize("name", ["v.h264", "v.mts", "v.asf", "v.flv", "v.nut"])
def test_whatever_ffmpeg_decodes_is_a_video(tmp_path, name):
    film(tmp_path / "source/door" / name, range(4), 0)
    (tmp_path / "source/door/notes.nfo").write_text("text " * 999)
    listing = scan_source(aged(tmp_path / "source"), tmp_path / "cache")
    assert len({entry.track_id for entry in listing.entries}) == 4 and not listing.problems


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nreal.ts\n#EXT-X-ENDLIST\n"),
        ("a.mp4", "ffconcat version 1.0\nfile real.ts\n"),
    ],
)
def test_a_playlist_opens_no_other_file(tmp_path, name, text):
    write_video(tmp_path / "real.ts", FRAMES)
    (tmp_path / name).write_text(text)
    with pytest.raises(BadVideoError):
        VideoFile(tmp_path / name)
    assert is_video(tmp_path / name) == (name == "a.mp4")


@pytest.mark.parametrize("jump", [90_000, -100])
def test_time_goes_on_where_timestamps_jump(tmp_path, jump):
    halves = [
        write_video(
            tmp_path / "half.ts", FRAMES[:12], [start + n / RATE for n in range(12)]
        ).read_bytes()
        for start in (200, 200 + jump)
    ]
    (tmp_path / "v.ts").write_bytes(b"".join(halves))
    times = [frame.time for frame in VideoFile(tmp_path / "v.ts")]
    np.testing.assert_allclose(times, np.arange(24) / RATE, atol=0.01)


def test_a_bad_packet_costs_one_frame_and_is_counted(tmp_path):
    film(path := tmp_path / "source/door/v.mp4", range(4), 0)
    with av.open(str(path)) as container:
        packet = list(container.demux(video=0))[8]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    assert [frame.number for frame in VideoFile(path)] == [*range(1, 9), *range(10, 25)]
    listing = scan_source(aged(tmp_path / "source"), tmp_path / "cache")
    assert "1 frames that could not be decoded" in listing.ignored
    assert len({entry.track_id for entry in listing.entries}) == 4


def test_a_title_in_another_encoding_does_no_harm(tmp_path):
    path = write_video(tmp_path / "v.mkv", FRAMES, title="TITLE!")
    path.write_bytes(path.read_bytes().replace(b"TITLE!", "大门口".encode("gbk")))
    assert len(list(VideoFile(path))) == len(FRAMES)
