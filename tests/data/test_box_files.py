"""Boxes as trackers, detectors and labelling tools write them."""

import numpy as np
import pandas as pd
import pytest
import supervision

from reid.data.sources.video.box_files import BadBoxesError
from reid.data.sources.video.box_reading import read_boxes
from reid.data.sources.video.cropping import crop_video
from reid.data.sources.video.frames import VideoFile
from reid.settings.video import VideoSettings
from tests.videos import scene, write_boxes, write_video

FRAMES, ROWS, _ = scene(range(4), camera=0)
TRUTH = pd.DataFrame([row[:6] for row in ROWS], columns=["frame", "id", "x", "y", "w", "h"])
HEIGHT, WIDTH, _ = FRAMES[0].shape
CAR = [3, 99, 20, 30, 100, 60]


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return VideoFile(write_video(tmp_path_factory.mktemp("video") / "day.mp4", FRAMES))


def numbers(path, video, camera="", **settings):
    table = read_boxes(path, video, VideoSettings(**settings), camera).table
    return pd.concat(table).sort_values(["frame", "track"]).iloc[:, :6].to_numpy()


def assert_true(path, video, **settings):
    np.testing.assert_allclose(numbers(path, video, **settings), TRUTH, atol=0.01)


def in_every_form(shares=False):
    t, (down, across) = TRUTH, (HEIGHT, WIDTH) if shares else (1, 1)
    t = t.assign(x=t.x / across, w=t.w / across, y=t.y / down, h=t.h / down)
    t = t.assign(x1=t.x, y1=t.y, x2=t.x + t.w, y2=t.y + t.h, cx=t.x + t.w / 2, cy=t.y + t.h / 2)
    return t.assign(class_id=0, conf=0.9)


@pytest.mark.parametrize(
    "text",
    [
        "1,7,10.5,20,30,60,1,-1,-1,-1\n",
        "\ufeffframe,id,left,top,width,height\r\n1, 7, 10.5, 20, 30, 60\r\n\r\n",
        "# Tracked on Monday\nsep=,\n1,7,10.5,20,30,60\n",
        "# Exported 2026-01-14 08:00:00 by version 2.1\n1,7,10.5,20,30,60\n",
        "1 7 10.5 20 30 60 0.9 0 3\n",
        "1;7;10,5;20;30;60;1;;\n",
        "1,7,10.5,20,30,60,1,1,0.8\n1,8,0,0,9,9,0,1,1\n1,9,0,0,9,9,1,7,1\n",
        "1,7,10.5,20,30,60,1,-4.1,7.3,0\n",
        "1,7,10.5,20,30,60,0,-1,-1,-1\n",
        "1.000e+00,7.000e+00,1.050e+01,2.000e+01,3.000e+01,6.000e+01\n",
        "frame,track_id,class_id,x,y,w,h\n1,7,0,10.5,20,30,60\n1,8,2,0,0,90,40\n",
        "Frame;ID;Label;cx;cy;w;h\n1;7;Person;25,5;50;30;60\n1;8;car;9;9;9;9\n",
        '"frame","id","xmin","ymin","xmax","ymax"\n"1","7","10.5","20","40.5","80"\n',
    ],
)
def test_files_as_they_are_saved(video, tmp_path, text):
    (tmp_path / "b.txt").write_text(text, "utf-8")
    assert numbers(tmp_path / "b.txt", video).tolist() == [[1, 7, 10.5, 20, 30, 60]]


def test_supervisions_csv(video, tmp_path):
    with supervision.CSVSink(str(tmp_path / "b.csv")) as sink:
        for frame, rows in in_every_form().groupby("frame"):
            found = supervision.Detections(
                np.vstack([rows[["x1", "y1", "x2", "y2"]], [0, 0, 90, 40]]).astype(np.float32),
                confidence=np.full(3, 0.8, np.float32),
                class_id=np.array([0, 0, 2]),
                tracker_id=np.array([*rows.id, 99]),
                data={"class_name": np.array(["person", "person", "car"])},
            )
            sink.append(found, {"frame_index": frame - 1})
    assert_true(tmp_path / "b.csv", video)


def test_corners_without_a_header_are_read_by_their_motion_or_refused(video, tmp_path):
    path = write_boxes(
        tmp_path / "b.txt", in_every_form()[["frame", "id", "x1", "y1", "x2", "y2"]].values
    )
    assert_true(path, video)
    path.write_text("1 1 100 50 160 140\n")
    with pytest.raises(BadBoxesError, match="--columns frame,id,x1,y1,x2,y2"):
        numbers(path, video)
    assert numbers(path, video, columns="frame,id,x1,y1,x2,y2").tolist() == [
        [1, 1, 100, 50, 60, 90]
    ]


def test_cvats_labels_say_which_class_is_a_person(video, tmp_path):
    rows = [[*row[:6], 1, 2, 1.0] for row in ROWS] + [[*CAR, 1, 1, 1.0]]
    (tmp_path / "labels.txt").write_text("car\nperson\n")
    assert_true(write_boxes(tmp_path / "gt.txt", rows), video)


def test_boxmots_classes_are_counted_and_an_unknown_one_is_asked_for(video, tmp_path):
    rows = [[*row[:6], 0.9, 0, n] for n, row in enumerate(ROWS)] + [[*CAR, 0.9, 2, 7]]
    assert_true(path := write_boxes(tmp_path / "b.txt", rows), video)
    assert read_boxes(path, video, VideoSettings()).skipped == {"of other classes": 1}
    write_boxes(path, [[*row[:7], row[7] + 3, row[8]] for row in rows])
    with pytest.raises(BadBoxesError, match=r"classes 3, 5.*--person-class"):
        numbers(path, video)
    assert_true(path, video, person_class=3)


@pytest.mark.parametrize("ending", [["id"], ["conf", "id"]])
def test_ultralytics_folder(video, tmp_path, ending):
    for frame, rows in in_every_form(shares=True).groupby("frame"):
        columns = ["class_id", "cx", "cy", "w", "h", *ending]
        rows[columns].to_csv(tmp_path / f"day_{frame}.txt", sep=" ", header=False, index=False)
    (tmp_path / "other_1.txt").write_text("0 0.5 0.5 0.1 0.1 9\n")
    assert_true(tmp_path, video)


def test_ai_citys_order_is_refused_with_the_option_that_reads_it(video, tmp_path):
    rows = [[camera, row[1], row[0] - 1, *row[2:6], -1, -1] for row in ROWS for camera in (1, 2)]
    with pytest.raises(BadBoxesError, match="--columns camera,id,frame,x,y,w,h"):
        numbers(path := write_boxes(tmp_path / "b.txt", rows), video)
    assert_true(path, video, camera="c002", columns="camera,id,frame,x,y,w,h")


@pytest.mark.parametrize("first", [1, 3])
def test_every_third_frame_numbered_one_two_three(video, tmp_path, first):
    wanted = TRUTH[TRUTH.frame % 3 == first % 3]
    rows = wanted.assign(frame=(wanted.frame - first) // 3 + 1).values
    np.testing.assert_allclose(numbers(write_boxes(tmp_path / "b.txt", rows), video), wanted)


def test_people_who_leave_halfway_are_not_taken_for_every_second_frame(tmp_path):
    empty = [np.full_like(FRAMES[0], 110)] * len(FRAMES)
    longer = VideoFile(write_video(tmp_path / "v.mp4", FRAMES + empty))
    assert_true(write_boxes(tmp_path / "b.txt", ROWS), longer)


def test_boxes_for_a_larger_video_are_refused(video, tmp_path):
    rows = TRUTH * [1, 1, 3, 3, 3, 3]
    with pytest.raises(BadBoxesError, match="outside its video's frames of 256 × 144"):
        numbers(write_boxes(tmp_path / "b.txt", rows.values), video)


@pytest.mark.parametrize(
    ("step", "confidence", "suffix"), [(2, 0.9, ".mp4"), (1, 0.65, ".mp4"), (1, 1, ".mkv")]
)
def test_detections_without_ids_are_tracked(tmp_path, step, confidence, suffix):
    video = write_video(tmp_path / f"v{suffix}", FRAMES[:12], sound=suffix == ".mkv")
    rows = [[row[0], -1, *row[2:6], confidence] for row in ROWS[:24] if row[0] % step == 0]
    boxes = write_boxes(tmp_path / "b.txt", rows)
    rows = crop_video(video, tmp_path / "out", "door", boxes, VideoSettings()).rows
    assert (rows.x >= 128).groupby(rows.track_id).nunique().to_dict() == {1: 1, 2: 1}


def test_any_order_and_form_is_read_right_or_refused(video, tmp_path):
    rng, outcomes = np.random.default_rng(0), []
    forms = [["x", "y", "w", "h"], ["x1", "y1", "x2", "y2"], ["cx", "cy", "w", "h"]]
    for _ in range(120):
        box, how = forms[rng.integers(3)], rng.choice(["header", "declared", "bare"])
        table = in_every_form(shares=rng.random() < 0.3)
        table["frame"] -= rng.integers(2)
        columns = [
            "frame",
            "id",
            *box,
            *(name for name in ("conf", "class_id") if rng.random() < 0.5),
        ]
        if (
            how == "bare"
        ):  # Nothing tells a centre in pixels from a corner, or a class from a score.
            box = box if table.w.max() < 1 else forms[rng.integers(2)]
            columns = ["frame", "id", *box, "conf"]
        else:
            columns = list(rng.permutation(columns))
        separator = rng.choice([",", ";", "\t", " "])
        table[columns].to_csv(
            tmp_path / "b.txt", sep=separator, header=how == "header", index=False
        )
        try:
            assert_true(
                tmp_path / "b.txt", video, columns=",".join(columns) if how == "declared" else None
            )
            outcomes.append("read")
        except BadBoxesError:
            outcomes.append("refused")
    assert outcomes.count("refused") < 0.1 * len(outcomes)
