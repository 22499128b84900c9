"""The commands of the "your own data" guide, as they are printed."""

import re
import shutil

import pandas as pd
from PIL import Image

from tests.layouts import drawn
from tests.workspaces import ROOT, TINY, Workspace, run


def test_from_a_folder_of_crops_to_a_search_result(crops, tmp_path):
    shutil.copytree(crops, tmp_path / "crops")
    image, person, _ = drawn(crops)[100]
    Image.open(image).save(tmp_path / "someone.jpg", quality=98)
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/own-data.md").read_text("utf-8"), re.S)
    before, after = script.split("cd site\n")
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
