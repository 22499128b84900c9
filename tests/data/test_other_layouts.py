"""Crops in the folders of other datasets and of trackers."""

import re
import shlex
from pathlib import Path, PurePosixPath

import pytest

from reid.data.sources.guessing import guess_layout
from reid.data.sources.manifest import read_manifest
from reid.data.sources.patterns import Layout
from reid.errors import ReidError
from reid.settings.loading import read_changes


def entries(paths, layout=None):
    files = list(map(PurePosixPath, paths))
    return Layout(layout or guess_layout(Path("source"), files)).read(Path("source"), files).entries


def offered(paths):
    with pytest.raises(ReidError) as refusal:
        entries(paths)
    return [shlex.split(text)[0] for text in re.findall(r": --layout (.*)", str(refusal.value))]


def test_ltccs_queries_are_queries():
    paths = [
        f"{subset}/00{n}_1_c{n + 6}_000310.png" for subset in ("query", "train") for n in (3, 4)
    ]
    assert entries(paths)[0][2:6] == ("003", "9", None, "query")


def test_folders_to_test_on_are_not_taken_for_bare_crops():
    with pytest.raises(ReidError, match="has folders to test on"):
        entries(["query/a1.png", "train/b1.png"])


def test_prcc_is_offered_its_layout_and_its_validation_images_train():
    paths = [
        f"rgb/{part}/{n}/A_cropped_{part}.jpg" for part in ("train", "val") for n in ("092", "093")
    ]
    paths += [f"rgb/test/{camera}/051/cropped_rgb001.jpg" for camera in "AC"]
    [layout] = offered(paths)
    labels = {(e.person_id, e.camera_id, e.subset) for e in entries(paths, layout)}
    assert labels == {
        ("092", "A", "train"),
        ("093", "A", "train"),
        ("051", "A", "test"),
        ("051", "C", "test"),
    }


def test_a_trackers_crops_are_offered_as_tracks_first():
    paths = [f"{camera}/crops/0/{n}/5.jpg" for camera in ("door", "hall") for n in (17, 18, 19)]
    layouts = offered(paths)
    assert len(layouts) <= 5 and entries(paths, layouts[0])[0][2:5] == (None, "door", "17")


def test_viper_has_its_labels_as_one_of_several_sources():
    paths = [f"VIPeR/cam_{camera}/00{n}_45.bmp" for camera in "ab" for n in (0, 1)]
    assert entries(paths)[1][2:4] == ("001", "cam_a")


def test_one_huge_person_is_refused():
    assert offered([f"campus/{n:07}.png" for n in range(300)])


@pytest.mark.parametrize("column", ["Cam No", "camera number", "Track #"])
def test_a_column_that_may_be_the_camera_or_the_track_is_not_ignored(tmp_path, column):
    (tmp_path / "m.csv").write_text(f"path,person_id,{column}\na.jpg,1,2\n")
    try:
        assert "2" in read_manifest(tmp_path / "m.csv", tmp_path).entries[0][3:5]
    except ReidError as error:
        assert f"unknown column {column}. Did you mean" in str(error)


@pytest.mark.parametrize("shape", ["[*a{0}, *a{0}]", "{{x: *a{0}, y: *a{0}}}"])
def test_nested_aliases_in_the_settings_are_refused(tmp_path, shape):
    lines = ["a0: &a0 {z: 1}", *(f"a{n + 1}: &a{n + 1} {shape.format(n)}" for n in range(60))]
    (tmp_path / "params.yaml").write_text("\n".join(lines))
    with pytest.raises(ReidError, match="aliases"):
        read_changes(tmp_path / "params.yaml")
