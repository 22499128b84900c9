import shutil

import pandas as pd
import pytest
from PIL import Image

from reid.data.datasets import open_dataset
from reid.data.image_table import ImageTable
from reid.data.sources.video.folder import ReadOptions
from reid.data.synthetic import draw_dataset
from reid.record.checking import check_source
from reid.record.intake import Past, take_in
from reid.record.splitting import make_split
from reid.settings.dataset import DatasetSettings
from tests.layouts import drawn, lay_out


def custom(source):
    return open_dataset(DatasetSettings(name="custom", source=str(source)))


@pytest.fixture
def source(crops, tmp_path):
    return shutil.copytree(crops, tmp_path / "source")


def split_of(source):
    intake = take_in(custom(source), source)
    intake.require_usable()
    return make_split(custom(source), intake.contents(), True)


def subsets(source):
    rows = split_of(source).rows
    return dict(zip(rows.person_id, rows.subset.replace("query", "gallery"), strict=True))


def check(source):
    return check_source(custom(source).settings, 12)


def manifest(source, **columns):
    frame = pd.DataFrame(drawn(source), columns=["path", "person_id", "camera_id"])
    frame.assign(**columns).dropna(axis=1, how="all").to_csv(source / "m.csv", index=False)
    return source


def test_the_three_layouts_give_one_split(crops, tmp_path):
    tables = []
    for layout in lay_out(drawn(crops), tmp_path):
        split_of(layout).write(tmp_path / "split.parquet")
        tables.append(pd.read_parquet(tmp_path / "split.parquet").drop(columns="image_id"))
    assert tables[0].equals(tables[1]) and tables[0].equals(tables[2])
    assert set(tables[0].subset) == {"train", "validation", "gate", "query", "gallery"}


def test_adding_people_and_wrapping_folders_moves_nobody(source, tmp_path):
    before = subsets(source)
    draw_dataset(source, range(60, 90), cameras=2, shots=1)
    after = subsets(tmp_path)
    assert len(after) == 90 and before.items() <= after.items()


def test_a_manifest_gives_subsets_and_a_person_has_one(source):
    given = lambda f: f.person_id.astype(int).lt(40).map({True: "Train", False: "TEST"})  # noqa: E731
    found = subsets(manifest(source, subset=given))
    assert {found[f"{n:04}"] for n in range(40, 60)} == {"gallery"}
    assert {found[f"{n:04}"] for n in range(40)} == {"train"}
    report = check(manifest(source, subset=["test"] + ["train"] * 239))
    assert not report["usable"] and "person 0000 is in test and train" in str(report["problems"])


@pytest.mark.parametrize(
    ("columns", "rule"),
    [
        ({}, "camera"),
        ({"track_id": lambda f: f.camera_id, "camera_id": "door"}, "track"),
        ({"camera_id": "door"}, "near-duplicate"),
        ({"camera_id": None}, "near-duplicate"),
    ],
)
def test_the_protocol_names_the_rule_that_applies(source, columns, rule):
    assert check(manifest(source, **columns))["protocol"] == f"custom/cross-{rule}"


@pytest.mark.parametrize(
    ("pattern", "merged"),
    [
        ("{folder}/{person}_c{camera}s1_{n}.jpg", True),
        ("{folder}/img_c{camera}_{n}.jpg", True),
        ("day{camera}/{person}_c{camera}s1_{n}.jpg", False),
        ("track{n}/{person}_c{camera}s1_{n}.jpg", False),
    ],
)
def test_a_folder_for_each_person_beats_the_file_names(crops, tmp_path, pattern, merged):
    for n, (file, person, camera) in enumerate(drawn(crops)):
        name = pattern.format(folder=max(person, "0001"), person=person, camera=camera, n=n)
        (tmp_path / name).parent.mkdir(exist_ok=True)
        shutil.copy(file, tmp_path / name)
    report = check(tmp_path)
    assert (report["people"], report["cameras"]) == (59 if merged else 60, 3)


def test_neighbouring_frames_are_one_group(source):
    frame = drawn(source)[0][0]
    Image.open(frame).transform(
        (64, 128), Image.Transform.AFFINE, (1, 0, 1, 0, 1, 0), fillcolor="grey"
    ).save(frame.with_name("next.jpg"))
    rows = split_of(manifest(source, camera_id=None)).rows
    groups = rows[rows.person_id == "0000"].set_index("image_id").track_id
    assert groups[str(frame)] == groups[str(frame.with_name("next.jpg"))] and groups.nunique() > 1


def test_broken_files_are_all_named_and_set_aside_up_to_one_percent(source):
    files = [file for file, *_ in drawn(manifest(source))]
    files[0].write_bytes(files[0].read_bytes()[:1000])
    files[1].write_bytes(b"")
    report = check(source)
    assert report["usable"] and report["images"] == 238 and len(report["problems"]) == 2
    files[2].unlink()
    report = check(source)
    assert not report["usable"]
    assert all(str(file) in str(report["problems"]) for file in files[:3])


def test_a_shared_image_keeps_a_held_out_person_out_of_training(source):
    found = {subset: person for person, subset in subsets(source).items()}
    shutil.copy(next((source / found["gate"]).rglob("*.jpg")), source / found["train"] / "x.jpg")
    assert "the same bytes under two people" in str(check(source)["problems"])
    assert found["train"] not in subsets(source) and found["gate"] in subsets(source)


@pytest.mark.parametrize(("twins", "usable"), [(("12", "12.0"), False), (("Ann", "ann"), True)])
def test_two_spellings_of_one_id_are_reported(source, twins, usable):
    renamed = dict(zip(("0001", "0002"), twins, strict=True))
    report = check(manifest(source, person_id=lambda frame: frame.person_id.replace(renamed)))
    assert report["usable"] == usable and " and ".join(twins) in report["problems"][0]


def test_singletons_are_counted_and_litter_is_not(source):
    (source / "alice").mkdir()
    Image.new("RGB", (9, 20)).save(source / "alice/1.PNG")
    (source / "alice/Thumbs.db").write_bytes(b"x")
    (source / "notes.csv").write_text("shift,guard\n1,2\n")
    report = check(source)
    assert (report["images"], report["people"], report["singletons"]) == (241, 61, 1)


def test_too_small_a_set_says_how_many_people_are_needed(tmp_path):
    draw_dataset(tmp_path, range(6))
    [problem] = check(tmp_path)["problems"]
    assert "6 people in 54 images" in problem and "people are needed" in problem


def test_files_still_being_written_wait_unless_they_are_known(source):
    known = Past(take_in(custom(source), source).record)
    (source / "0001/half.jpg").write_bytes(b"\xff\xd8")
    intake = take_in(
        open_dataset(custom(source).settings, ReadOptions(settle_seconds=3600)),
        source / ".cache",
        known,
    )
    assert len(intake.index) == 240 and [p.kind for p in intake.problems] == ["unsettled"]


def test_the_image_table_follows_the_source_and_leaves_old_shards_alone(source, tmp_path):
    table = ImageTable(tmp_path / "table")

    def update():
        index = take_in(custom(source), source).read
        table.update(index)
        stored = {p: f for part in table.read(index) for p, f in zip(*part, strict=True)}
        assert len(table.index) == len(index)
        assert [stored[n] for n in range(len(index))] == [path.read_bytes() for path in index.path]
        return {(shard.name, shard.stat().st_ino) for shard in table.folder.iterdir()}

    first = update()
    assert update() == first
    (source / "0001").rename(source / "0002/merged")
    for camera in (source / "0002/merged").iterdir():
        camera.rename(source / f"0002/{camera.name}0")
    assert update() == first
    draw_dataset(source, range(60, 62))
    assert update() > first
    shutil.rmtree(source / "0060")
    Image.new("RGB", (9, 20)).save(drawn(source)[-1][0])
    assert update() > first
