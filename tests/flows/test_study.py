import pytest

from reid.settings.loading import resolve
from reid.studies.definition import load_study
from reid.studies.tables import conditions
from tests.workspaces import Workspace

GRID = """
title: Ridges
method: lomo_xqda
settings: {evaluate.reverse: true}
grid: {xqda.regularisation: [0.001, 100]}
"""


@pytest.fixture(scope="module")
def space(crops, tmp_path_factory):
    return Workspace.make(tmp_path_factory.mktemp("study") / "space", crops)


def test_a_grid_is_one_parent_run_and_reuses_finished_work(space):
    (space / "ridges.yaml").write_text(GRID)
    table = space.run("reid", "study", "ridges.yaml").stdout
    scores = space.json("results/studies/ridges.json")
    small, large = "xqda.regularisation=0.001", "xqda.regularisation=100"
    assert list(scores) == [small, large, f"{small}/reversed", f"{large}/reversed"]
    assert scores[large]["gain"]["mAP"][0] == pytest.approx(
        scores[large]["mAP"] - scores[small]["mAP"], abs=1e-3
    )
    assert scores[large]["mAP"] < scores[small]["mAP"] and "Ridges" in table
    assert (space / "results/studies/ridges.png").exists()
    [parent] = [r.info.run_id for r in space.runs() if r.info.run_name.startswith("study ridges")]
    assert [r.data.tags.get("mlflow.parentRunId") for r in space.runs()].count(parent) == 2

    again = space.run("reid", "study", "ridges.yaml")
    assert again.stdout == table and "rank-1" not in again.stderr and len(space.runs()) == 3


def test_all_says_what_it_left_out(space):
    assert space.run("reid", "study", "all").stdout.count("for want of data") == 7


def test_a_wrong_row_is_refused_before_any_runs(space):
    (space / "wrong.yaml").write_text("grid: {network.stripes: [2, 3]}")
    refused = space.run("reid", "study", "wrong.yaml", ok=False)
    assert "3 stripes" in refused.stderr and "row 1" not in refused.stderr


def test_a_table_names_only_the_settings_that_differ_from_the_recipes():
    changes = {"recipe": "small", "train.device": "auto", "train.epochs": 7, "augment.flip": 0.5}
    first = {"protocol": "demo/cross-camera", "trials": 1, "seeds": 1}
    notes = conditions(load_study("stripes")[1], resolve(changes), changes, first)
    assert notes[-1] == "The workspace also sets train.epochs=7."
