import os
import time
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from reid.data.sources.scanning import scan_source
from reid.data.sources.video import box_files, box_table, tracking
from reid.data.sources.video.box_reading import read_boxes
from reid.data.sources.video.cropping import crop_video
from reid.data.sources.video.folder import ReadOptions
from reid.data.sources.video.frames import BadVideoError, VideoFile, is_video
from reid.errors import ReidError
from reid.record.checking import check_source
from reid.settings.dataset import DatasetSettings
from reid.settings.video import VideoSettings
from tests.videos import RATE, film, scene, write_boxes, write_video
from tests.workspaces import run

FRAMES, ROWS, _ = scene(range(4), camera=0)


def cropped(video, rows, tmp_path, **settings):
    boxes = write_boxes(tmp_path / "boxes.txt", rows)
    return crop_video(video, tmp_path / "out", "door", boxes, VideoSettings(**settings)).rows


def assert_true_pixels(rows, folder):
    for row in rows.itertuples():
        wanted = FRAMES[row.frame - 1][row.y : row.y + row.height, row.x : row.x + row.width]
        assert np.abs(np.asarray(Image.open(folder / row.path), float) - wanted).mean() < 5


def aged(folder):
    for file in folder.rglob("*"):
        os.utime(file, (time.time() - 60,) * 2)
    return folder


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "day.mp4", FRAMES, movflags="faststart")


def test_the_command_keeps_a_few_spread_crops_of_every_track(video, tmp_path):
    boxes = write_boxes(tmp_path / "boxes.txt", ROWS)
    options = ["--camera", "door", "--boxes", boxes, "--crops-per-track", 3]
    assert (
        "12 crops of 4 tracks"
        in run("reid", "crop", video, "-o", tmp_path / "out", *options).stdout
    )
    rows = pd.read_csv(tmp_path / "out/manifest.csv")
    assert set(rows.camera_id) == {"door"} and set(rows.track_id) == {1, 2, 3, 4}
    assert rows.groupby("track_id").frame.agg(np.ptp).min() >= 6
    np.testing.assert_allclose(rows.time, (rows.frame - 1) / RATE)
    assert_true_pixels(rows, tmp_path / "out")


def test_an_unknown_codec_is_a_bad_video_and_no_crash(tmp_path):
    data = write_video(tmp_path / "v.mkv", FRAMES).read_bytes()
    for name in ("v.mkv", "v.bin"):
        (tmp_path / name).write_bytes(data.replace(b"V_MPEG4/ISO/AVC", b"V_MPEG4/ISO/XYZ"))
    with pytest.raises(BadVideoError, match="no decoder"):
        VideoFile(tmp_path / "v.mkv")
    assert not is_video(tmp_path / "v.bin")


def test_a_folder_of_frames_gives_the_same_rows(video, tmp_path):
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(FRAMES, 1):
        Image.fromarray(frame).save(tmp_path / f"frames/{number}.png")
    from_video, from_frames = (cropped(x, ROWS, tmp_path) for x in (video, tmp_path / "frames"))
    columns = ["track_id", "frame", "x", "y", "width", "height"]
    assert from_video[columns].equals(from_frames[columns])
    assert_true_pixels(from_frames, tmp_path / "out")

    # Both are in one manifest now. Their track ids stay apart, and no crop is cut a second time.
    entries = scan_source(tmp_path / "out", tmp_path / "cache").entries
    assert len({entry.track_id for entry in entries}) == 8 and not (tmp_path / "cache").exists()


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_a_rotated_video_is_cropped_as_a_player_shows_it(tmp_path, degrees):
    stored = [np.rot90(frame, -degrees // 90) for frame in FRAMES]
    rows = cropped(write_video(tmp_path / "phone.mp4", stored, rotation=degrees), ROWS, tmp_path)
    assert rows.track_id.nunique() == 4
    assert_true_pixels(rows, tmp_path / "out")


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_times_follow_a_variable_frame_rate(tmp_path, suffix):
    times = [n / 10 if n < 10 else n - 9.0 for n in range(len(FRAMES))]
    rows = cropped(write_video(tmp_path / f"v{suffix}", FRAMES, times), ROWS, tmp_path)
    np.testing.assert_allclose(rows.time, [times[frame - 1] for frame in rows.frame])


def test_tiny_hidden_and_outside_boxes_are_dropped(video, tmp_path):
    rows = [[1, 1, 10, 10, 60, 120], [1, 2, 20, 20, 30, 80], [1, 3, 200, 9, 8, 20]]
    rows += [[2, 4, 900, 9, 60, 120], [3, 5, -10.5, 20, 60, 130]]
    kept = cropped(video, rows, tmp_path).set_index("track_id")
    assert list(kept.index) == [1, 5] and list(kept.loc[5, ["x", "height"]]) == [0, 124]


@pytest.mark.realdata
def test_the_detector_finds_and_follows_a_person(shared, tmp_path):
    with zipfile.ZipFile(shared / "data/viper.zip") as viper:
        name = min(name for name in viper.namelist() if name.endswith(".bmp"))
        person = Image.open(viper.open(name)).resize((96, 256))
    (frames := tmp_path / "frames").mkdir()
    for number in range(3):
        frame = Image.new("RGB", (320, 320), "grey")
        frame.paste(person, (100 + 4 * number, 30))
        frame.save(frames / f"{number}.png")
    rows = crop_video(frames, tmp_path / "out", "door", None, VideoSettings(detect_every=1)).rows
    assert rows.track_id.nunique() == 1 and ((rows.x + rows.width / 2 - 152).abs() < 20).all()
    assert len(pd.read_csv(next((tmp_path / "out").glob("*/tracks.txt")), header=None)) >= len(rows)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("tracked", [True, False])
def test_boxes_read_in_small_blocks_give_the_same_crops(
    video, tmp_path, monkeypatch, encoding, tracked
):
    rows = [[frame, track if tracked else -1, *rest] for frame, track, *rest in ROWS]
    whole = cropped(video, rows, tmp_path)
    monkeypatch.setattr(box_table, "FRAMES_IN_A_BLOCK", 5)
    monkeypatch.setattr(tracking, "FRAMES_IN_A_BLOCK", 3)
    monkeypatch.setattr(box_files, "CHARACTERS_AT_ONCE", 50)
    boxes = write_boxes(tmp_path / "boxes.txt", sorted(rows, key=lambda row: (row[1], -row[0])))
    boxes.write_text(boxes.read_text() + "\n" * 99, encoding)
    in_blocks = crop_video(video, tmp_path / "out", "door", boxes, VideoSettings()).rows
    assert len(whole) > 4
    pd.testing.assert_frame_equal(in_blocks, whole)


@pytest.mark.parametrize("rows", [[], [[1, 1, 9, 9, 4, 9]]])
def test_a_video_with_no_usable_box_gives_no_crop(video, tmp_path, rows):
    assert cropped(video, rows, tmp_path).empty


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[-1, 1, 9, 9, 40, 90]], "a whole frame and id"),
        ([[1, 1, 9, 9]], "needs the columns"),
        ([[1, "ann", 9, 9, 40, 90]], "text where a number belongs"),
        ([[1, 1, 9, 9, 40, 90]] * 2, "two boxes of track 1"),
        ([[99, 1, 9, 9, 40, 90]], "24 frames"),
    ],
)
def test_wrong_boxes_are_named_and_leave_nothing(video, tmp_path, rows, message):
    with pytest.raises(ReidError, match=message):
        cropped(video, rows, tmp_path)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["fast.mp4", "plain.mp4", "v.mkv"])
def test_a_cut_video_is_refused(tmp_path, name):
    options = {"movflags": "faststart"} if name == "fast.mp4" else {}
    video = write_video(tmp_path / name, FRAMES, **options)
    os.truncate(video, video.stat().st_size // 2)
    with pytest.raises(BadVideoError):
        cropped(video, ROWS[:2], tmp_path)


def test_a_folder_of_videos_crops_each_once_and_sets_bad_ones_aside(tmp_path):
    source, cache = tmp_path / "cameras", tmp_path / "cache"
    film(source / "door/2026-01-14_08-00-00.mp4", range(2), 0)
    film(source / "hall/a.mp4", range(2), 1)
    (source / "hall/broken.mp4").write_bytes(b"nothing")
    first = scan_source(aged(source), cache)
    assert {entry.camera_id for entry in first.entries} == {"door", "hall"} and not first.ignored
    assert [problem.message.split()[0] for problem in first.problems] == ["hall/broken.mp4"]
    assert pd.Timestamp(first.entries[0].time, unit="s").hour == 8

    made = {entry.path: entry.path.stat().st_ino for entry in first.entries}
    film(source / "hall/now.mp4", range(2, 18), 1)
    again = scan_source(source, cache, "video", ReadOptions(settle_seconds=30))
    assert {entry.path: entry.path.stat().st_ino for entry in again.entries} == made
    assert "hall/now.mp4: still being recorded" in str(again.problems)
    (source / "hall/a.mp4").unlink()
    last = scan_source(aged(source), cache)
    assert len({entry.track_id for entry in last.entries}) == 18

    # A good copy takes the place of a damaged one, whose size and ends were the same.
    good = (source / "hall/now.mp4").read_bytes()
    (source / "hall/now.mp4").write_bytes(
        good[: 2**18] + bytes(len(good) - 2**19) + good[-(2**18) :]
    )
    damaged = scan_source(aged(source), cache / "2")
    assert len(good) > 2**19 and "frames that could not be decoded" in str(damaged.ignored)
    (source / "hall/now.mp4").write_bytes(good)
    mended = scan_source(aged(source), cache / "2")
    assert mended.ignored == last.ignored and len(mended.entries) == len(last.entries)


def test_check_leaves_detection_to_the_pipeline(tmp_path):
    write_video(tmp_path / "door/a.mp4", FRAMES)
    report = check_source(DatasetSettings(name="custom", source=str(aged(tmp_path))), 8)
    assert report["usable"] and "will detect" in report["problems"][0]


def test_boxes_leave_no_file_that_a_killed_process_could_strand(video, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    table = read_boxes(
        write_boxes(tmp_path / "boxes.txt", ROWS), VideoFile(video), VideoSettings()
    ).table
    assert sum(map(len, table)) == len(ROWS) and not list(scratch.iterdir())
