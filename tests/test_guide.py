"""The commands of the manual, as they are printed."""

import doctest
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from reid import api
from reid.data.synthetic import draw_person
from reid.storage.digests import file_digest
from tests.layouts import drawn
from tests.videos import film
from tests.workspaces import ROOT, TINY, Workspace, run


def commands(page):
    [script, *_] = re.findall(
        r"```sh\n(.*?)```", (ROOT / f"docs/{page}.md").read_text("utf-8"), re.S
    )
    return script


def test_from_a_folder_of_crops_to_a_search_result(crops, tmp_path):
    shutil.copytree(crops, tmp_path / "crops")
    image, person, _ = drawn(crops)[100]
    Image.open(image).save(tmp_path / "someone.jpg", quality=98)
    before, after = commands("own-data").split("cd site\n")
    run("bash", "-ec", before, cwd=tmp_path)
    site = Workspace(tmp_path / "site").set({**TINY, "methods.lomo": False})
    output = site.run("bash", "-ec", after).stdout
    assert "someone.jpg: match" in output and re.search(rf"^1 +\S+ +{person} ", output, re.M)
    assert (site / "search.png").exists()

    # The source lies outside the workspace, and DVC still notices each kind of change.
    def images_after_a_run():
        site.run("dvc", "repro", "split")
        return dict(pd.read_parquet(site / "data/splits.parquet")[["image_id", "digest"]].values)

    first = images_after_a_run()
    changed, removed, *_ = first
    shutil.copy(tmp_path / "someone.jpg", tmp_path / "crops" / person / "added.jpg")
    Image.new("RGB", (64, 128)).save(tmp_path / "crops" / changed)
    (tmp_path / "crops" / removed).unlink()
    differing = {name for name, _ in images_after_a_run().items() ^ first.items()}
    assert differing == {changed, removed, f"{person}/added.jpg"}
    assert "flows/dvc.yaml:train" in site.run("dvc", "status").stdout


def test_from_two_cameras_videos_to_a_search_result(tmp_path):
    who = film(tmp_path / "cameras/door/monday.mp4", range(20), 0)
    in_hall = film(tmp_path / "cameras/hall/monday.mp4", range(20), 1)
    draw_person(who[3], 1, np.random.default_rng(9)).save(tmp_path / "someone.jpg")
    before, after = commands("video").split("cd site\n")
    run("bash", "-ec", before, cwd=tmp_path)
    site = Workspace(tmp_path / "site").set({**TINY, "train.epochs": 10})
    output = site.run("bash", "-ec", after).stdout
    assert "no cross-camera score" in output and site.json("results/metrics.json") == {}
    tracks = re.findall(r"^\d+ +hall/monday.mp4/(\d+)_", output, re.M)
    assert who[3] in [in_hall[int(track)] for track in tracks]
    assert set(pd.read_parquet(site / "results/proposals.parquet").method) == {
        "two_branch",
        "lomo_pca",
    }
    assert "no cross-camera score" in (site / "results/report.html").read_text("utf-8")

    night = site.run("reid", "nightly", "--once")
    assert "Not promoted: version 1" in night.stdout and "crops of" not in night.stderr


def test_the_examples_of_the_python_reference(crops, tmp_path, monkeypatch):
    shutil.copytree(crops, tmp_path / "crops")
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs/api.md").read_text("utf-8")
    examples = doctest.DocTestParser().get_doctest(
        page.replace("```", ""), {}, "api", "docs/api.md", 0
    )
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted and not failed
    assert [name for name in api.__all__ if name not in page] == []


@pytest.mark.slow
def test_starting_again_leaves_no_trace_of_a_person(crops, tmp_path):
    source = shutil.copytree(crops, tmp_path / "crops")
    person = min(source.iterdir()).rename(source / "forget-me")
    traces = [b"forget-me", *(file_digest(f).encode() for f in person.rglob("*.jpg"))]
    site = Workspace.make(tmp_path / "site", source, {"methods.lomo": False, "nightly.floor": 0})

    def locations():
        found = set()
        for path in filter(Path.is_file, site.folder.rglob("*")):
            data = path.read_bytes()
            if data.startswith(b"PAR1"):
                data = pd.read_parquet(path).to_csv().encode()
            if any(trace in data for trace in traces):
                found.add(path.relative_to(site.folder).parts[0])
        return found

    site.run("dvc", "repro")
    site.run("reid", "nightly", "--once")
    assert {".dvc", ".reid", "data", "features"} <= locations()
    shutil.rmtree(person)
    site.run("bash", "-ec", commands("privacy"))
    assert locations() == set() and (site / "results/report.html").exists()
