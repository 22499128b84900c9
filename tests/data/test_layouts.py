"""Every way to lay out own data is read right or refused, and never misread."""

import os
import random
import re
import shlex
import shutil
from pathlib import Path, PurePosixPath

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reid.data.sources.guessing import guess_layout
from reid.data.sources.patterns import Layout
from reid.errors import ReidError
from reid.record.checking import check_source, settle_reading
from reid.settings.dataset import DatasetSettings
from tests.layouts import drawn

TRUTH = [(p, c, n) for p in range(60) for c in (1, 2) for n in range(2)]


def paths(template, truth=TRUTH):
    def fields(p, c, n):
        subset = "train" if p < 40 else "test"
        return {"p": p, "c": c, "n": n, "t": 2 * p + c, "subset": subset, "day": 10 + n}

    return [PurePosixPath(template.format(**fields(*row))) for row in truth]


def is_right(layout, files, truth=TRUTH):
    """The same images belong together by person and, where it is given, by camera."""
    read = {entry.path: entry for entry in Layout(layout).read(Path(), files).entries}
    entries = [read.get(Path(file)) for file in files[: len(truth)]]
    if None in entries:
        return False
    people = {(e.person_id, p) for e, (p, _, _) in zip(entries, truth, strict=True)}
    cameras = {(e.camera_id, c) for e, (_, c, _) in zip(entries, truth, strict=True) if e.camera_id}
    return all(
        len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
        for pairs in (people, cameras)
    )


def offered(files):
    with pytest.raises(ReidError, match="more than one way") as refusal:
        guess_layout(Path(), files)
    return [shlex.split(x)[0] for x in re.findall(r": --layout (.*)", str(refusal.value))]


@pytest.mark.parametrize(
    ("template", "cameras"),
    [
        ("p{p}/door{c}/{n}.jpg", 2),
        ("wrap/ped/p{p}/{c}{n}.jpg", 0),
        ("wrap/{p:04}_c{c}s1_{n:06}_00.jpg", 2),
        ("p{p}/202601{day}_c{c}_{n}.png", 2),
        ("{subset}/p{p}/{c}{n}.png", 0),
        ("{p:04}/{t:04}/{p:04}_C{c}_F{n:04}.jpg", 2),
        ("{p:04}/{p:04}_{n:03}_{c:02}_0303morning_0015_0.jpg", 2),
        ("{p:04}/{p:04}C{c}T{t:04}F{n:03}.jpg", 2),
        ("{subset}/{p:04}_c{c}s1_{n}.jpg", 2),
    ],
)
def test_the_one_sensible_reading_is_taken(template, cameras):
    layout = guess_layout(Path(), files := paths(template))
    assert is_right(layout, files)
    assert (
        len({e.camera_id for e in Layout(layout).read(Path(), files).entries} - {None}) == cameras
    )


@pytest.mark.parametrize(
    "template",
    [
        "p{p}/{t:04}_c{c}_{n:06}.png",
        "2026-01-{day}/p{p}/{c}.png",
        "cam0{c}/person{p}/frame{n}.jpg",
        "door{c}/p{p}/{n}.jpg",
        "p{p}/{t}/{n}.jpg",
    ],
)
def test_a_refusal_offers_the_right_layout(template):
    files = paths(template)
    assert any(is_right(layout, files) for layout in offered(files))


@settings(max_examples=200)
@given(st.integers(0, 10**6))
def test_no_drawn_layout_is_misread(seed):
    rng = random.Random(seed)
    person = rng.choice(["p{p}", "{p:04}", "person {p}"])
    others = [rng.choice(["cam{c}", "{c}", "door{c}"]), "2026-01-{day}", "{subset}", "t{t}"]
    names = ["{c}{n}.jpg", "{t:04}_c{c}_{n}.jpg", "202601{day}_c{c}_{n}.jpg"]
    names += ["{p:04}_c{c}s1_{n}.jpg", "{p:04}C{c}T{t:04}F{n:03}.jpg"]
    name = rng.choice(names)
    levels = rng.sample(others, rng.randint(0, 2))
    levels += [person] * ("{p" not in name or rng.random() < 0.5)
    rng.shuffle(levels)
    files = paths("/".join(["wrap"] * rng.randint(0, 2) + levels + [name]))
    files += map(PurePosixPath, rng.sample(["logo.png", "a/b/c/d/e/f/old.jpg"], rng.randint(0, 1)))
    try:
        layout = guess_layout(Path(), files)
    except ReidError:
        return
    assert is_right(layout, files), (files[0], layout)


def test_files_that_do_not_fit_are_named():
    new = [PurePosixPath(f"new/p{n}/1.png") for n in range(70, 80)]
    files = paths("p{p}/cam{c}/{n}.png") + new
    listing = Layout(guess_layout(Path(), files)).read(Path(), files)
    assert len(listing.entries) == 240 and [e.path for e in listing.misfits] == list(map(Path, new))


def test_a_given_split_is_kept_and_unused_levels_are_named():
    files = [
        PurePosixPath(f"{'image_query' if n else 'image_test'}/day{p % 2}/{p:04}_c{c}_{n}.jpg")
        for p, c, n in TRUTH
    ]
    listing = Layout(guess_layout(Path(), files)).read(Path(), files)
    assert [entry.subset for entry in listing.entries] == ["gallery", "query"] * 120
    assert listing.ignored == ["folder level 2: 2 names, such as day0"]


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("{preson}/*", "Did you mean person"),
        ("markte", "Did you mean market"),
        ("{person/*", "not a"),
    ],
)
def test_a_wrong_pattern_is_named(pattern, message):
    with pytest.raises(ReidError, match=message):
        Layout(pattern)


def lay(crops, folder, template):
    for n, (file, person, camera) in enumerate(drawn(crops)):
        path = folder / template(int(person), camera, n)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, path)
    return folder


def check(source, **more):
    source = list(map(str, source)) if isinstance(source, list) else str(source)
    return check_source(DatasetSettings(name="custom", source=source, **more), 12)


def test_two_sites_keep_their_ids_apart(crops, tmp_path):
    lay(crops, tmp_path, lambda p, c, n: f"site_{p // 30}/{p % 30:04}_c{c}s1_{n}.jpg")
    assert "30 ids are in several folders" in check(tmp_path)["problems"][0]
    report = check(sorted(tmp_path.iterdir()))
    assert (report["people"], report["cameras"], report["usable"]) == (60, 6, True)


def test_ids_that_stand_for_nobody_are_named_and_can_be_left_out(crops, tmp_path):
    lay(crops, tmp_path, lambda p, c, n: f"{p if p > 4 else 'unknown'}/{c}/{n}.jpg")
    assert 'dataset.exclude: ["unknown"]' in check(tmp_path)["problems"][0]
    report = check(tmp_path, exclude=["unknown"])
    assert (report["people"], report["problems"]) == (55, []) and "20 images" in report["ignored"][
        0
    ]


def test_one_camera_in_markets_folders_is_own_data_to_check_and_init_alike(crops, tmp_path):
    def place(p, c, n):
        folder = "bounding_box_train" if p < 30 else "bounding_box_test" if n % 4 else "query"
        return f"{folder}/{p:04}_c1s1_{n}.jpg"

    source = lay(crops, tmp_path / "source", place)
    shutil.copy(next((source / "query").iterdir()), source / "query.txt")
    query = min((source / "query").iterdir())
    shutil.copy(query, source / "bounding_box_test")
    report = check(source)
    assert (report["dataset"], report["usable"]) == ("custom", True)
    assert report["subsets"]["query"]["images"] == 30 and "query.txt" in report["ignored"][0]
    data, _ = settle_reading(DatasetSettings(name="custom", source=str(source)), named=False)
    assert (data.name, data.layout) == ("custom", "market")


def test_init_knows_a_benchmark_in_an_archive(crops, tmp_path):
    folders = ["query", "bounding_box_test", "bounding_box_train"]
    source = lay(crops, tmp_path / "m", lambda p, c, n: f"{folders[n % 3]}/{p}_c{c}s1_{n}.jpg")
    data = DatasetSettings(name="custom", source=shutil.make_archive(source, "zip", source))
    assert settle_reading(data, named=False)[0].name == "market1501"


def test_a_name_that_is_not_utf8_and_a_dangling_link_are_named(crops, tmp_path):
    source = shutil.copytree(crops, tmp_path / "source")
    shutil.copy(drawn(crops)[0][0], source / "0001" / os.fsdecode(b"\xe9.jpg"))
    assert check(source)["usable"] and "not UTF-8" in check(source)["problems"][0]
    (source / "0099").symlink_to(tmp_path / "unmounted")
    assert not check(source)["usable"] and "link to nothing" in str(check(source)["problems"])
