"""Unlabelled rows in the split, hidden labels, and a reviewer's decisions."""

import shutil

import pandas as pd
import pytest

from reid.data.datasets import open_dataset
from reid.data.datasets.custom.splitting import person_subsets
from reid.data.times import read_time
from reid.data.tracks import Tracks
from reid.errors import ReidError
from reid.people.decisions import Decision, append_decisions, read_decisions, references
from reid.people.history import History
from reid.record.checking import check_source
from reid.record.intake import Past, take_in
from reid.record.splitting import make_split
from reid.settings.dataset import DatasetSettings
from tests.layouts import as_tracks, drawn


def split_of(source, decisions=(), name="custom", **settings):
    dataset = open_dataset(DatasetSettings(name=name, source=str(source), **settings))
    intake = take_in(dataset, source.parent, Past(history=History(decisions)))
    intake.require_usable()
    return make_split(dataset, intake.contents(), True)


def saved(rows, tmp_path):
    rows.to_csv(tmp_path / "m.csv", index=False)
    return tmp_path / "m.csv"


@pytest.mark.parametrize("columns", [["camera_id", "track_id"], ["camera_id"], ["person_id"]])
def test_with_no_labels_everything_trains_and_nothing_scores(crops, tmp_path, columns):
    manifest = saved(as_tracks(crops)[["path", *columns]], tmp_path)
    report = check_source(DatasetSettings(name="custom", source=str(manifest)), 16)
    assert report["usable"] and not report["scored"] and report["unlabelled"] == 240
    assert report["subsets"] == {"train": {"people": 0, "images": 240}}
    assert report["tracks"] == (120 if "track_id" in columns else 0)


def test_a_column_that_may_name_people_is_not_passed_over(crops, tmp_path):
    manifest = saved(as_tracks(crops).rename(columns={"person_id": "name"}), tmp_path)
    report = check_source(DatasetSettings(name="custom", source=str(manifest)), 16)
    assert "If the column name says who is shown" in report["problems"][0]


def test_tracks_near_a_held_out_person_are_not_trained_on(crops, tmp_path):
    rows = as_tracks(crops).assign(time=lambda frame: 1000.0 * (frame.index // 2), subset=None)
    rows.loc[0:2, ["person_id", "subset"]] = "ann", "test"  # Row 3 is of her second track.
    rows.loc[5, "time"] = 20
    split = split_of(saved(rows, tmp_path)).rows
    assert set(split.image_id[split.subset == "reserve"]) == set(map(str, rows.path[3:6]))
    assert (split.subset == "train").sum() == 234


def test_only_tracks_that_one_camera_saw_at_once_are_apart():
    cells = [("a", "1", 0, "v"), ("a", "1", 5, "v"), ("a", "2", 4, "v"), ("a", "3", 6, "v")]
    cells += [("b", "1", 4, "v"), ("a", "4", 4, "w")]
    rows = pd.DataFrame(cells, columns=["camera_id", "track_id", "time", "video"])
    rows = rows.assign(person_id=None, digest=list("uvwxyz")).astype({"person_id": "str"})
    assert Tracks.of(rows).apart.tolist() == [[0, 1]]
    assert Tracks.of(rows, [["x", "y"]]).apart.tolist() == [[0, 1], [2, 3]]


def test_a_track_has_a_time_on_its_own_clock_and_a_labelled_person_has_none():
    cells = [("a", "1", 0, "v", None), ("a", "1", 6, "v", None), ("a", "2", 4, "w", None)]
    cells += [("a", "3", 2e9, "x", None), ("a", "4", 3e9, "y", None), ("b", "1", 2e9, "z", None)]
    cells += [("a", "5", 9, "v", "ann")]
    rows = pd.DataFrame(cells, columns=["camera_id", "track_id", "time", "video", "person_id"])
    tracks = Tracks.of(rows.assign(digest=list("tuvwxyz")))
    assert tracks.time[:5].tolist() == [3, 4, 2e9, 3e9, 2e9] and pd.isna(tracks.time[5])
    assert tracks.clock[:5].tolist() == [0, 1, 2, 2, 3]


@pytest.mark.parametrize(("labels", "tracks"), [("tracks", 90), ("none", 0)])
def test_hidden_labels_leave_no_trace_of_the_training_people(crops, tmp_path, labels, tracks):
    for n, (file, person, camera) in enumerate(drawn(crops)):
        test = "query" if n % 4 == 0 else "bounding_box_test"
        folder = tmp_path / "m" / ("bounding_box_train" if int(person) >= 30 else test)
        folder.mkdir(parents=True, exist_ok=True)
        frame = 300 * (n % 4 == 3) + n  # Each person's second camera has a gap, and so two tracks.
        shutil.copy(file, folder / f"P{person}_c{camera}s1_{frame:06}_00.jpg")
    split = split_of(tmp_path / "m", name="market1501", labels=labels)
    split.write(tmp_path / "split.parquet")
    training = type(split).read(tmp_path / "split.parquet").fitting(0)
    assert len(training) == 120 and "P00" not in training.to_csv()
    assert training.track_id.nunique() == tracks and training.digest.is_monotonic_increasing
    assert split.can_score and not split.supports_the_baseline


def test_decisions_make_people_of_tracks_until_they_are_undone(crops, tmp_path):
    manifest = saved(as_tracks(crops), tmp_path)
    image = references(split_of(manifest).rows.sort_values("image_id")).tolist()
    same, different = (
        Decision("same", image[0], image[2]),
        Decision("different", image[1], image[4]),
    )
    conflicting = Decision("same", image[3], image[5])
    split = split_of(manifest, [same, different, conflicting])
    people = split.rows.sort_values("image_id").person_id
    assert people[:4].str.startswith("reviewed-").all() and people.count() == 4
    assert len(split.different) == 1
    assert split_of(manifest, [same, Decision("undo", same.id)]).rows.person_id.isna().all()


def test_merging_two_ids_moves_nobody_into_training(crops):
    rows = split_of(crops).rows
    first = {subset: rows[rows.subset == subset].iloc[:1] for subset in ("train", "gate")}
    pair = [references(row).item() for row in first.values()]
    merged = split_of(crops, [Decision("same", *pair)]).rows
    held_out = first["gate"].person_id.item()
    assert (merged.person_id == held_out).sum() == 8 and person_subsets(merged)[held_out] == "gate"
    moved = split_of(crops, [Decision("same", *pair, alone=True)]).rows
    assert (moved.person_id == held_out).sum() == 5


def test_a_line_cut_short_loses_no_other_decision(tmp_path):
    log, decisions = tmp_path / "log", [Decision("same", "a", "b"), Decision("unsure", "a", "c")]
    append_decisions(log, decisions[:1])
    with log.open("a") as file:
        file.write('\n{"kind": "sa')
    append_decisions(log, decisions[1:])
    with log.open("ab") as file:  # As after a power cut.
        file.write(bytes(64))
    assert read_decisions([log, log]) == decisions


@pytest.mark.parametrize(
    "text", ["2026-01-14T09:00+01:00", "2026/01/14 08:00", "14.01.2026 8:00", "Jan 14, 2026 8am"]
)
def test_a_date_is_read_however_it_is_written(text):
    assert read_time(text) == read_time("1768377600000") == 1768377600


@pytest.mark.parametrize("text", ["01/02/2026 08:00", "08:00", "March", "nan"])
def test_an_ambiguous_time_is_refused(text):
    with pytest.raises(ReidError, match="ambiguous"):
        read_time(text)
