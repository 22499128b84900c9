"""`dvc repro` against real DVC, Prefect and MLflow. A test that changes anything has a copy."""

import json
import re
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from bs4 import BeautifulSoup

from reid import api
from reid.evaluation.scores import SCORES
from reid.models.classic.model import LomoModel
from reid.workspace import paths
from tests.workspaces import ROOT, TINY, Workspace, free_port, run, run_stages, wait_until

METHODS = {"two_branch", "lomo_sltrl"}
LOAD = """
import sys, mlflow, pandas
model = mlflow.pyfunc.load_model(sys.argv[1])
print(model.predict(pandas.DataFrame({"image": [open(sys.argv[2], "rb").read()]}))[0].tolist())
"""


@pytest.fixture(scope="module")
def first(crops, tmp_path_factory):
    """Made by a user with no git identity, in an awkward path, from awkwardly named people."""
    base = tmp_path_factory.mktemp("pipeline")
    source = shutil.copytree(crops, base / "crops")
    for person in list(source.iterdir()):
        person.rename(source / f"<b>{person.name}")
    nobody = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_SYSTEM": "/dev/null"}
    run("reid", "init", base / "équipe 1", "--source", source, **nobody)
    space = Workspace(base / "équipe 1").set({**TINY, "evaluate.rerank": True})
    watched = {"PYTHONPATH": str(ROOT / "tests/loopback_only"), "HOSTS_LOG": str(base / "hosts")}
    space.output = space.run("dvc", "repro", **watched)
    return space


@pytest.fixture
def space(first, tmp_path):
    return first.copy(tmp_path / "équipe 2")


def committed(space):
    space.run("git", "add", "-A")
    space.run("git", "commit", "-m", "A run")
    return space


def task_runs(space):
    with closing(sqlite3.connect(space / ".reid/prefect/prefect.db")) as database:
        rows = database.execute("SELECT name, start_time, end_time FROM task_run").fetchall()
    return sorted((row for row in rows if row[1]), key=lambda row: row[1])


def test_it_ends_with_the_scores_and_where_to_look(first):
    metrics = first.json("results/metrics.json")
    assert set(metrics) == METHODS
    for method, scores in metrics.items():
        assert {*SCORES, "queries", "skipped", "trials", "reranked"} <= set(scores)
        assert f"{scores['mAP']:.1f}" in first.output.stdout
        assert api.evaluate(first / f"features/{method}.parquet")["mAP"] == scores["mAP"]
    assert "results/report.html" in first.output.stdout and "Warning" not in first.output.stderr


def test_it_reaches_nothing_beyond_loopback(first):
    assert set((first.folder.parent / "hosts").read_text().split()) == {"127.0.0.1"}


def test_the_branches_overlap(first):
    spans = {name: span for name, *span in task_runs(first)}
    assert spans["train"][0] < spans["lomo"][1] and spans["lomo"][0] < spans["train"][1]


def test_each_method_has_one_complete_run(first):
    runs, client = first.runs(), first.mlflow()
    assert sorted(r.data.params["method"] for r in runs) == sorted(METHODS)
    assert len({r.info.experiment_id for r in runs}) == 1
    for one in runs:
        method, run_id = one.data.params["method"], one.info.run_id
        assert one.info.status == "FINISHED" and one.info.run_name.startswith(method)
        assert one.data.metrics["mAP"] == first.json("results/metrics.json")[method]["mAP"]
        curve, points = ("train/loss", 3) if method == "two_branch" else ("sltrl/loss", 10)
        assert len(client.get_metric_history(run_id, curve)) == points
        assert [name for name in one.data.metrics if name.endswith("/loss")] == [curve]
        assert one.data.params["test_people"] == "8"
        [logged] = (first / "mlruns").glob(f"*/{run_id}/artifacts/report.html")
        assert "What ran" in logged.read_text("utf-8") and b"image/jpeg" not in logged.read_bytes()
        assert one.data.tags["mlflow.source.git.commit"] in first.run("git", "log").stdout
        assert len({i.dataset.digest for i in one.inputs.dataset_inputs}) == 2
        assert "cmc.png" in [artifact.path for artifact in client.list_artifacts(run_id)]


def test_no_model_has_learnt_from_held_out_people(first):
    split = pd.read_parquet(first / "data/splits.parquet")
    for method in METHODS:
        seen = first.json(f"models/{method}/trained_on.json")["images"]
        assert set(seen) == set(split.digest[split.subset == "train"])


def test_the_saved_learner_gives_the_scored_vectors(first):
    row = pd.read_parquet(first / "features/lomo_sltrl.parquet").iloc[0]
    file = (first.folder.parent / "crops" / row.image_id).read_bytes()
    [vector] = LomoModel.load(first / "models/lomo_sltrl").embed([file])
    np.testing.assert_allclose(vector, row.embedding, atol=1e-4)


def test_the_report_is_one_file_and_keeps_names_as_text(first):
    page = BeautifulSoup((first / "results/report.html").read_text("utf-8"), "html.parser")
    assert len(page.select("img.query")) >= 16 and not page.select("figcaption b, script, link")
    assert all(image["src"].startswith("data:image/") for image in page.select("img"))
    assert "Person <b>00" in page.text and "After k-reciprocal re-ranking" in page.text
    assert "8 test people" in page.text and "network.backbone: tiny" in page.text
    assert page.select('img[alt="Activation maps"]') and "(LOMO), compared" in page.text
    assert "Search threshold" in page.text and "100.0–100.0" not in page.text


def test_git_takes_no_pictures_models_or_names(crops, space):
    shutil.copy(next(crops.rglob("*.jpg")), space / "stray.JPG")
    for name in ("names.csv", "stray.HEIC", "crops.tar.xz"):
        (space / name).touch()
    space.run("git", "add", "-A")
    added = space.run("git", "diff", "--cached", "--name-only").stdout.split()
    results = [f"results/{name}" for name in ("cmc.csv", "headline.json", "metrics.json")]
    assert added == ["dvc.lock", "flows/dvc.lock", "flows/dvc.yaml", "params.yaml", *results]


def test_nothing_is_more_readable_than_the_source(first):
    assert first.folder.parent.stat().st_mode & 0o077 == 0
    for name in ("data", "features", "models", "results", "mlruns", ".reid", ".dvc/cache"):
        assert (first / name).stat().st_mode & 0o077 == 0, name


def test_a_second_run_does_nothing(space):
    before = task_runs(committed(space))
    assert "two_branch" in space.run("dvc", "repro").stdout
    assert task_runs(space) == before and len(space.runs()) == 2
    assert space.run("git", "status", "--short").stdout == ""


def test_an_experiment_on_sltrl_reruns_only_sltrl(space):
    before = len(task_runs(committed(space)))
    space.run("dvc", "exp", "run", "-S", "sltrl.steps=40", "--name", "longer")
    reran = [name for name, *_ in task_runs(space)[before:]]
    assert reran == ["lomo_sltrl", "evaluate_lomo_sltrl", "report"]
    [longer] = [r for r in space.runs() if "steps=40" in r.info.run_name]
    assert longer.data.tags["dvc_experiment"] == "longer"
    diff = json.loads(space.run("dvc", "metrics", "diff", "HEAD", "longer", "--json").stdout)
    assert {key.split(".")[0] for key in diff["results/headline.json"]} == {"lomo_sltrl"}
    columns = space.run("dvc", "exp", "show", "--md").stdout.splitlines()[0].split()[1::2]
    assert {"lomo_sltrl.mAP", "sltrl.steps"} <= set(columns) and len(columns) < 70
    space.run("dvc", "plots", "show")
    assert "lomo_sltrl" in (space / "dvc_plots/index.html").read_text("utf-8")


def test_an_experiment_in_a_temporary_copy_reaches_the_workspaces_mlflow(first, tmp_path):
    space = first.copy(tmp_path / "plain")  # DVC makes no such copy under a name with an accent.
    committed(space).run("dvc", "exp", "run", "--temp", "-S", "sltrl.steps=20", "--name", "aside")
    [aside] = [r for r in space.runs() if r.data.tags.get("dvc_experiment") == "aside"]
    assert aside.info.run_name.startswith("steps=20 ") and aside.info.status == "FINISHED"
    assert aside.info.artifact_uri.startswith(str(space / "mlruns")) and "mAP" in aside.data.metrics


@pytest.fixture
def without_source(first):
    source = first.folder.parent / "crops"
    away = source.rename(source.with_name("away"))
    yield
    away.rename(source)


def test_push_and_pull_give_a_clone_everything(space, without_source, tmp_path):
    space.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    committed(space).run("dvc", "push")
    run("git", "clone", space.folder, tmp_path / "clone")
    clone = Workspace(tmp_path / "clone")
    clone.run("dvc", "pull")
    clone.run("dvc", "repro")
    assert (clone / "results/report.html").read_bytes() == (
        space / "results/report.html"
    ).read_bytes()
    assert not (clone / "mlflow.db").exists() and not clone.run("git", "status", "-s").stdout
    clone.set({"train.epochs": 1, "methods.lomo": False})
    run_stages(paths.Workspace(clone.folder))
    assert len(clone.json("models/two_branch/model.json")["history"]) == 1


def test_one_branch_failing_keeps_the_other_and_fails(space):
    failed = space.set({"train.people_per_batch": 500}).run("dvc", "repro", ok=False)
    assert "train did not finish: A batch needs 500 different people" in failed.stderr
    assert set(space.json("results/metrics.json")) == {"lomo_sltrl"}
    assert "two_branch did not finish" in (space / "results/report.html").read_text("utf-8")
    before = space.trainings()
    space.set({"train.people_per_batch": 8}).run("dvc", "repro")
    assert space.trainings() == before and set(space.json("results/metrics.json")) == METHODS


@pytest.mark.slow
def test_another_way_to_embed_keeps_the_weights_and_is_a_run_of_its_own(space):
    before = space.json("models/two_branch/model.json")
    trainings = space.trainings()
    space.set({"network.mirror": False, "train.device": "cpu"}).run("dvc", "repro")
    assert space.trainings() == trainings
    after = space.json("models/two_branch/model.json")
    assert not after["settings"]["mirror"] and after["digest"] != before["digest"]
    assert {r.data.params.get("network.mirror") for r in space.runs()} == {"True", "False", None}


def test_a_misspelt_setting_stops_before_any_work(space):
    params = (space / "params.yaml").read_text("utf-8")
    (space / "params.yaml").write_text(params.replace("epochs:", "epocs:"), "utf-8")
    failed = space.run("dvc", "repro", ok=False)
    assert "Did you mean train.epochs?" in failed.stderr and "download" not in failed.stdout


def test_a_moved_workspace_loads_its_fused_model_in_a_clean_process(first, space, tmp_path):
    note = (space.runs()[0].info.run_id, "mlflow.note.content", "Mine.")
    space.mlflow().set_tag(*note)
    run_stages(paths.Workspace(space.set({"methods.fuse": sorted(METHODS)}).folder))
    assert space.mlflow().get_run(note[0]).data.tags[note[1]] == "Mine."
    metrics = space.json("results/metrics.json")
    assert metrics["fusion"]["mAP"] > min(metrics[method]["mAP"] for method in METHODS)
    [uri] = [r.data.tags["reid.model"] for r in space.runs() if r.data.params["method"] == "fusion"]
    row = pd.read_parquet(space / "features/fusion.parquet").iloc[0]
    image = first.folder.parent / "crops" / row.image_id
    moved = Workspace(shutil.move(space.folder, tmp_path / "moved"))
    moved.run("reid", "embed", image, "--model", uri, "-o", "one.parquet")
    ours = pd.read_parquet(moved / "one.parquet").embedding[0]
    np.testing.assert_allclose(ours, row.embedding, atol=0.02)
    variables = {"MLFLOW_ALLOW_PICKLE_DESERIALIZATION": "false", "MLFLOW_DISABLE_TELEMETRY": "true"}
    loaded = moved.run(sys.executable, "-c", LOAD, uri, image, **variables)
    np.testing.assert_allclose(json.loads(loaded.stdout), ours, atol=1e-6)


def test_the_ui_opens_on_the_runs_and_a_run_leads_to_its_report(space, page):
    server = space.start("reid", "ui", "--mlflow-port", free_port(), "--prefect-port", free_port())
    try:
        wait_until(lambda: "Prefect:" in space.log.read_text() or server.poll() is not None)
        mlflow, prefect = re.findall(r"http://127\S+", space.log.read_text())
        wait_until(lambda: requests.get(f"{prefect}/api/health").ok)
        experiments = f"{mlflow.partition('#')[0]}api/2.0/mlflow/experiments/get?experiment_id=1"
        for method, url in (("GET", experiments), ("POST", f"{prefect}/api/flow_runs/filter")):
            assert requests.request(method, url).status_code == 401
            assert space.prefect().request(method, url).ok
        assert space.token() in space.log.read_text()
        login = {"username": "reid", "password": space.token()}
        page = page.context.browser.new_page(http_credentials=login)
        page.set_default_timeout(90_000)
        page.goto(mlflow)
        page.get_by_role("link", name="two_branch small").first.click()
        with page.expect_popup() as opened:
            page.get_by_role("link", name="Open this run's report").click()
        report = opened.value.frame_locator("iframe").get_by_text("What ran")
        report.wait_for()
        assert report.is_visible()
    finally:
        server.terminate()
    wait_until(lambda: server.poll() is not None and not space.processes(), 60)


def test_the_report_fits_a_narrow_window(first, page):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto((first / "results/report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    box = page.get_by_role("columnheader", name="mAP").first.bounding_box()
    assert box["x"] + box["width"] <= 375


def test_a_forgotten_person_is_gone_and_stays_out(first, space):
    source, split = first.folder.parent / "crops", pd.read_parquet(space / "data/splits.parquet")
    person = split.person_id[split.subset == "train"].iloc[0]
    files = [file.read_bytes() for file in (source / person).rglob("*.jpg")]
    digests = set(split.digest[split.person_id == person])

    def holders():
        found = []
        for path in filter(Path.is_file, space.folder.rglob("*")):
            if path.read_bytes().startswith(b"PAR1"):
                cells = pd.read_parquet(path).drop(columns="embedding", errors="ignore")
                if cells.isin([*digests, *files, person]).any(axis=None):
                    found.append(path.relative_to(space.folder).parts[0])
        return set(found)

    embed = ["reid", "embed", source, "-o", "g.parquet", "--model", "models/lomo_sltrl", "--extend"]
    space.run(*embed)
    assert holders() == {".dvc", ".reid", "data", "features", "results", "g.parquet"}
    assert "hold a person nobody" in space.run("reid", "forget", "nobody", ok=False).stderr
    said = space.run("reid", "forget", person).stdout
    assert "Removed 4 images" in said and "models/two_branch" in said and "models:/m-" in said
    assert holders() == set() and not (space / "results/report.html").exists()
    assert "236 images" in space.run(*embed).stdout
    run_stages(paths.Workspace(space.folder))
    assert holders() == set() and len(space.runs()) == 4
    assert digests.isdisjoint(space.json("models/two_branch/trained_on.json")["images"])
