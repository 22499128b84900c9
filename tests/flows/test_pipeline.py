"""`dvc repro` in one workspace, against real DVC, Prefect and MLflow. The tests run in order."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

from reid.models.classic.model import LomoModel
from reid.evaluation.scores import SCORES
from tests.workspaces import ROOT, TINY, Workspace, run

METHODS = {"two_branch", "lomo_sltrl"}
LOAD = """
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
print(model.predict(pandas.DataFrame({"image": [open(sys.argv[2], "rb").read()]}))[0].tolist())
"""


@pytest.fixture(scope="module")
def space(crops, tmp_path_factory):
    """Made by a user with no git identity, in an awkward path, from awkwardly named people."""
    base = tmp_path_factory.mktemp("pipeline")
    source = shutil.copytree(crops, base / "crops")
    for person in list(source.iterdir()):
        person.rename(source / f"<b>{person.name}")
    nobody = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_SYSTEM": "/dev/null"}
    run("reid", "init", base / "équipe 1", "--source", source, **nobody)
    space = Workspace(base / "équipe 1").set({**TINY, "evaluate.rerank": True})
    watched = {"PYTHONPATH": str(ROOT / "tests/loopback_only"), "HOSTS_LOG": str(base / "hosts")}
    space.first = space.run("dvc", "repro", **watched)
    return space


def task_runs(space):
    with closing(sqlite3.connect(space / ".reid/prefect/prefect.db")) as database:
        rows = database.execute("SELECT name, start_time, end_time FROM task_run").fetchall()
    return sorted(rows, key=lambda row: row[1])


def test_it_ends_with_the_scores_and_where_to_look(space):
    metrics = space.json("results/metrics.json")
    assert set(metrics) == METHODS
    for method, scores in metrics.items():
        assert {*SCORES, "queries", "skipped", "trials", "reranked"} <= set(scores)
        assert f"{scores['mAP']:.1f}" in space.first.stdout
        alone = json.loads(
            space.run("reid", "evaluate", f"features/{method}.parquet", "--json").stdout
        )
        assert alone["mAP"] == scores["mAP"]
    assert "results/report.html" in space.first.stdout and "Warning" not in space.first.stderr


def test_it_reaches_nothing_beyond_loopback(space):
    assert set((space.folder.parent / "hosts").read_text().split()) == {"127.0.0.1"}


def test_the_branches_overlap(space):
    spans = {name: span for name, *span in task_runs(space)}
    assert spans["train"][0] < spans["lomo"][1] and spans["lomo"][0] < spans["train"][1]


def test_each_method_has_one_complete_run(space):
    runs, client = space.runs(), space.mlflow()
    assert sorted(r.data.params["method"] for r in runs) == sorted(METHODS)
    assert len({r.info.experiment_id for r in runs}) == 1
    for one in runs:
        method, run_id = one.data.params["method"], one.info.run_id
        assert one.info.status == "FINISHED" and one.info.run_name.startswith(method)
        assert one.data.metrics["mAP"] == space.json("results/metrics.json")[method]["mAP"]
        assert len(client.get_metric_history(run_id, "train/loss")) in (3, 10)
        assert one.data.tags["mlflow.source.git.commit"] in space.run("git", "log").stdout
        assert len({i.dataset.digest for i in one.inputs.dataset_inputs}) == 2
        assert "cmc.png" in [artifact.path for artifact in client.list_artifacts(run_id)]


def test_no_model_has_learnt_from_held_out_people(space):
    split = pd.read_parquet(space / "data/splits.parquet")
    for method in METHODS:
        seen = space.json(f"models/{method}/trained_on.json")["images"]
        assert set(seen) == set(split.digest[split.subset == "train"])


def test_the_saved_learner_gives_the_scored_vectors(space):
    row = pd.read_parquet(space / "features/lomo_sltrl.parquet").iloc[0]
    file = (space.folder.parent / "crops" / row.image_id).read_bytes()
    [vector] = LomoModel.load(space / "models/lomo_sltrl").embed([file])
    np.testing.assert_allclose(vector, row.embedding, atol=1e-4)


def test_the_report_is_one_file_and_keeps_names_as_text(space):
    page = BeautifulSoup((space / "results/report.html").read_text("utf-8"), "html.parser")
    assert len(page.select("img.query")) >= 16 and not page.select("figcaption b, script, link")
    assert all(image["src"].startswith("data:image/") for image in page.select("img"))
    assert "Person <b>00" in page.text and "After k-reciprocal re-ranking" in page.text


def test_git_takes_no_pictures_models_or_names(space):
    shutil.copy(next(space.folder.parent.glob("crops/*/*/*.jpg")), space / "stray.JPG")
    for name in ("names.csv", "stray.HEIC", "crops.tar.xz"):
        (space / name).touch()
    space.run("git", "add", "-A")
    added = space.run("git", "diff", "--cached", "--name-only").stdout.split()
    wanted = (
        "dvc.lock flows/dvc.lock flows/dvc.yaml params.yaml results/cmc.csv results/metrics.json"
    )
    assert added == wanted.split()
    space.run("git", "commit", "-m", "First run")


def test_nothing_is_more_readable_than_the_source(space):
    assert space.folder.parent.stat().st_mode & 0o077 == 0
    for name in ("data", "features", "models", "results", "mlruns", ".reid", ".dvc/cache"):
        assert (space / name).stat().st_mode & 0o077 == 0, name


def test_a_second_run_does_nothing(space):
    before = task_runs(space)
    assert "two_branch" in space.run("dvc", "repro").stdout
    assert task_runs(space) == before and len(space.runs()) == 2
    assert space.run("git", "status", "--short").stdout == ""


def test_an_experiment_on_sltrl_reruns_only_sltrl(space):
    before = len(task_runs(space))
    space.run("dvc", "exp", "run", "-S", "sltrl.steps=40", "--name", "longer")
    reran = [name for name, *_ in task_runs(space)[before:]]
    assert reran == ["lomo_sltrl", "evaluate_lomo_sltrl", "report"]
    assert any("steps=40" in r.info.run_name for r in space.runs())
    diff = json.loads(space.run("dvc", "metrics", "diff", "HEAD", "longer", "--json").stdout)
    assert {key.split(".")[0] for key in diff["results/metrics.json"]} == {"lomo_sltrl"}
    space.run("dvc", "plots", "show")
    assert "lomo_sltrl" in (space / "dvc_plots/index.html").read_text("utf-8")


def test_push_and_pull_give_a_clone_everything(space, tmp_path):
    space.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    space.run("git", "commit", "-am", "Longer")
    space.run("dvc", "push")
    run("git", "clone", space.folder, tmp_path / "clone")
    clone = Workspace(tmp_path / "clone")
    clone.run("dvc", "pull")
    clone.run("dvc", "repro")
    assert (clone / "results/report.html").read_bytes() == (
        space / "results/report.html"
    ).read_bytes()
    assert not (clone / "mlflow.db").exists()


def test_one_branch_failing_keeps_the_other_and_fails(space):
    failed = space.set({"train.people_per_batch": 500}).run("dvc", "repro", ok=False)
    assert "train did not finish: A batch needs 500 different people" in failed.stderr
    assert set(space.json("results/metrics.json")) == {"lomo_sltrl"}
    assert "two_branch did not finish" in (space / "results/report.html").read_text("utf-8")


def test_going_back_restores_the_network_and_fusion_joins_in(space):
    space.set({"train.people_per_batch": 8, "methods.fuse": sorted(METHODS)})
    assert "epoch" not in space.run("dvc", "repro").stderr
    metrics = space.json("results/metrics.json")
    assert metrics["fusion"]["mAP"] > min(metrics[method]["mAP"] for method in METHODS)


def test_a_misspelt_setting_stops_before_any_work(space):
    params = (space / "params.yaml").read_text("utf-8")
    (space / "params.yaml").write_text(params.replace("epochs:", "epocs:"), "utf-8")
    failed = space.run("dvc", "repro", ok=False)
    assert "Did you mean train.epochs?" in failed.stderr and "download" not in failed.stdout


def test_a_moved_workspace_loads_its_models_in_a_clean_process(space, tmp_path):
    [uri] = [r.data.tags["reid.model"] for r in space.runs() if r.data.params["method"] == "fusion"]
    row = pd.read_parquet(space / "features/fusion.parquet").iloc[0]
    image = space.folder.parent / "crops" / row.image_id
    moved = Workspace(shutil.move(space.folder, tmp_path / "moved"))
    moved.run("reid", "embed", image, "--model", uri, "-o", "one.parquet")
    ours = pd.read_parquet(moved / "one.parquet").embedding[0]
    np.testing.assert_allclose(ours, row.embedding, atol=1e-4)
    variables = {"MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    loaded = moved.run(sys.executable, "-c", LOAD, uri, image, **variables)
    np.testing.assert_allclose(json.loads(loaded.stdout), ours, atol=1e-6)
