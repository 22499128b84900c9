import json
import shutil

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from reid.data.datasets import open_dataset, recognise
from reid.errors import ReidError
from reid.record.intake import take_in
from reid.record.splitting import make_split
from reid.settings.dataset import DatasetSettings
from tests.layouts import drawn


def prepared(tmp_path, **settings):
    dataset, cache = open_dataset(DatasetSettings(**settings)), tmp_path / "cache"
    intake = take_in(dataset, cache)
    intake.require_usable()
    return make_split(dataset, intake.contents(), intake.official)


def people(split, trial, *subsets):
    return set(split.select(trial, subsets).person_id)


@pytest.mark.realdata
def test_viper_follows_the_released_trials(shared, tmp_path):
    source, splits = str(shared / "data/viper.zip"), shared / "data/viper-splits.json"
    split = prepared(tmp_path, name="viper", source=source, splits=str(splits))
    assert split.protocol.dataset == "viper" and len(split.trials) == 10
    for trial, given in enumerate(json.loads(splits.read_text())):
        assert people(split, trial, "train", "validation") == set(given["train"])
        assert (
            people(split, trial, "query") == people(split, trial, "gallery") == set(given["test"])
        )
    assert set(split.select(0, ["query"]).camera_id) == {"cam_b"}

    unpacked = next(tmp_path.rglob("VIPeR"))
    Image.new("RGB", (48, 128)).save(unpacked / "cam_a/000_45.bmp")
    split = prepared(tmp_path, name="viper", source=str(unpacked), protocol="query-cam_a")
    assert split.protocol.label == "viper-unofficial/query-cam_a-splits-drawn"
    assert set(split.select(0, ["query"]).camera_id) == {"cam_a"}


@pytest.fixture
def market(crops, tmp_path):
    root = tmp_path / "nested/deeper/Market"
    for n, (file, person, camera) in enumerate(drawn(crops)):
        test = "query" if n % 4 == 0 and n > 4 else "bounding_box_test"
        folder = root / ("bounding_box_train" if int(person) >= 30 else test)
        folder.mkdir(parents=True, exist_ok=True)
        name = {"0001": "-1"}.get(person, person)
        shutil.copy(file, folder / f"{name}_c{camera}s1_{n:06}_00{'.jpg' * (1 + n % 2)}")
        (folder / "Thumbs.db").touch()
    return {"name": "market1501", "source": str(tmp_path / "nested")}


def test_market_drops_junk_keeps_distractors_and_admits_a_copy_is_not_official(market, tmp_path):
    split = prepared(tmp_path, **market)
    assert split.protocol.label == "market1501-unofficial/single-query"
    assert {"0000", "-1"} & people(split, 0, "gallery") == {"0000"}
    assert len(people(split, 0, "validation")) == 6 and split.fitting(0).person_id.nunique() == 30


def test_scoring_on_validation_hides_the_test_people(market, tmp_path):
    split = prepared(tmp_path, **market, score_on="validation")
    assert set(split.rows.subset) == {"train", "validation"}
    assert set(split.fitting(0).subset) == {"train"}


def test_a_benchmark_must_be_whole_and_be_what_it_is_called(market, tmp_path):
    with pytest.raises(ReidError, match=r"not one copy of VIPeR.*dataset\.source"):
        prepared(tmp_path, **{**market, "name": "viper"})
    with pytest.raises(ReidError, match="No source is set for CUHK03"):
        prepared(tmp_path, name="cuhk03")
    broken = next(tmp_path.rglob("0040_*"))
    broken.write_bytes(b"")
    with pytest.raises(ReidError, match=broken.name):
        prepared(tmp_path, **market)


@pytest.fixture
def cuhk03(tmp_path):
    """Two camera pairs of five people. Arrays are transposed, and slot 5 is empty."""
    root, names = tmp_path / "cuhk03_release", []
    root.mkdir()
    with h5py.File(root / "cuhk-03.mat", "w") as file:

        def put(value):
            return file.create_dataset(f"refs/{len(file.get('refs', []))}", data=value.T).ref

        def cell(references):
            return np.array(references, h5py.ref_dtype)

        for crops, blue in (("labeled", 0), ("detected", 255)):
            image = lambda p, n, b=blue: np.full((20, 8, 3), (p, n, b), np.uint8)  # noqa: E731
            pairs = [
                put(
                    cell(
                        [
                            [
                                put(np.zeros(2) if slot == 4 else image(pair, n))
                                for slot in range(10)
                            ]
                            for n in range(1, 6)
                        ]
                    )
                )
                for pair in (1, 2)
            ]
            file[crops] = cell([pairs])
        file["testsets"] = cell([[put(np.array([[1.0, n], [2, 5], [2, 1]])) for n in (1, 2)]])
    names = [
        f"{pair}_{n:03}_{1 + slot // 5}_{slot + 1:02}.png"
        for pair in (1, 2)
        for n in range(1, 6)
        for slot in range(10)
        if slot != 4
    ]
    queries = np.arange(46, 91, 9)
    config = {"train_idx": np.arange(1, 46), "query_idx": queries}
    config |= {"gallery_idx": np.setdiff1d(np.arange(46, 91), queries)}
    config |= {"filelist": np.array(names, object)[:, None]}
    savemat(root / "cuhk03_new_protocol_config_detected.mat", config)
    return {"name": "cuhk03", "source": str(root)}


def test_cuhk03_classic(cuhk03, tmp_path):
    split = prepared(tmp_path, **cuhk03)
    assert split.protocol.single_shot and split.trials == [0, 1]
    assert people(split, 1, "query") == {"1_002", "2_005", "2_001"}
    assert (len(split.select(1, ["query"])), len(split.select(1, ["gallery"]))) == (12, 15)
    image = Image.open(split.rows.set_index("image_id").path["2_003_1_01.png"].iloc[0])
    assert (image.size, image.getpixel((0, 0))) == ((8, 20), (2, 3, 0))


def test_cuhk03_new(cuhk03, tmp_path):
    split = prepared(tmp_path, **cuhk03, protocol="new-detected")
    assert not split.protocol.single_shot and len(split.fitting(0)) == 45
    assert list(split.select(0, ["query"]).image_id) == [f"2_00{n}_1_01.png" for n in range(1, 6)]
    assert Image.open(split.rows.path[0]).getpixel((0, 0))[2] == 255
    with pytest.raises(ReidError, match=r"needs cuhk03_new_protocol_config_labeled\.mat"):
        prepared(tmp_path, **cuhk03, protocol="new-labeled")


@pytest.mark.parametrize("folders", [("train", "test"), ("mask_train_v2", "mask_test_v2")])
def test_msmt17_keeps_its_two_series_of_ids_apart(crops, tmp_path, folders):
    root = tmp_path / "MSMT17"
    for n, (file, person, camera) in enumerate(drawn(crops)):
        tested, number = divmod(int(person), 30)
        name = f"{number:04}/{number:04}_{n:03}_{int(camera):02}_0303morning_0015_0.jpg"
        (root / folders[tested] / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, root / folders[tested] / name)
        part = [["val", "train"], ["query", "gallery"]][tested][n % 4 > 0]
        with (root / f"list_{part}.txt").open("a") as listed:
            listed.write(f"{name} {number}\n")
    split = prepared(tmp_path, name=recognise(root), source=str(root))
    assert split.protocol.label == "msmt17-unofficial/single-query"
    assert len(split.fitting(0)) == 120 and split.rows.camera_id.nunique() == 3
    assert len(people(split, 0, "query")) == 30 and split.rows.person_id.nunique() == 60
