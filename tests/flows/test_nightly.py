"""Nights, against real Prefect, DVC and MLflow. Each test has its own copy of a workspace."""

import json
import shutil
import signal
import sqlite3
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import psutil
import pytest

from reid import api
from reid.cli.status import status_text
from reid.data.datasets.custom.splitting import drawn_subset
from reid.data.synthetic import draw_dataset
from reid.people.decisions import Decision, append_decisions, read_decisions
from reid.settings.loading import read_changes
from tests.own_networks import weak_model
from tests.workspaces import Workspace, free_port, wait_until, warm

BETTER = {"train.epochs": 30, "nightly.from_champion": True}
# In one process, to start Prefect's server once.
THIRTY_NIGHTS = """
import pathlib, sys
from reid.flows.prefect.setup import configure
from reid.workspace.paths import Workspace
configure(Workspace.here())
from reid.data.synthetic import draw_dataset
from reid.flows.prefect.schedule import run_once
for first in range(60, 180, 4):
    draw_dataset(pathlib.Path(sys.argv[1]), range(first, first + 4), cameras=3, shots=2)
    run_once(Workspace.here())
"""


@pytest.fixture(scope="module")
def inbox():
    """A webhook on loopback."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.messages.append(
                self.rfile.read(int(self.headers["Content-Length"])).decode()
            )
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.messages = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def night(space, **options):
    return space.run("reid", "nightly", "--once", **options)


def champion(space):
    return int(space.mlflow().get_model_version_by_alias("reid", "champion").version)


def versions(space):
    return {int(v.version): v.tags.get("decision") for v in space.mlflow().search_model_versions()}


def latest(space, query):
    with closing(sqlite3.connect(space / ".reid/prefect/prefect.db")) as database:
        return database.execute(f"{query} ORDER BY created DESC").fetchone()[0]


def own_source(space):
    """A copy of the source, for this test to change."""
    source = read_changes(space / "params.yaml")["dataset.source"]
    copy = shutil.copytree(source, space.folder.parent / "crops")
    space.set({"dataset.source": str(copy)})
    return copy


@pytest.fixture(scope="module")
def first(tmp_path_factory, inbox):
    """After a night that the schedule itself has fired, at a site with a model in use."""
    base = tmp_path_factory.mktemp("first")
    draw_dataset(base / "crops", range(100), cameras=3, shots=2)
    changes = {"train.epochs": 8, "nightly.keep": 1, "nightly.export": "tracker/reid.onnx"}
    changes |= {"nightly.notify": ["custom-webhook/team"], "nightly.from_champion": True}
    space = Workspace.make(base / "space", base / "crops", changes)
    space.run("reid", "promote", weak_model(base / "in-use.onnx"))
    api, prefect = f"http://127.0.0.1:{(port := free_port())}/api", space.prefect()
    space.set({"nightly.cron": "* * * * *"})
    # The night's stages run warm. The server must not, because its listening sockets are checked.
    server = space.start(sys.executable, "-m", "reid", "nightly", "--port", port, **warm())

    def ended():
        assert server.poll() is None, space.log.read_text()
        states = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
        scheduled = {"flow_runs": states, "flows": {"name": {"any_": ["nightly"]}}}
        return prefect.post(f"{api}/flow_runs/filter", json=scheduled).json()

    try:
        wait_until(lambda: "Retraining at" in space.log.read_text() or server.poll() is not None)
        block = prefect.get(f"{api}/block_types/slug/custom-webhook").json()["id"]
        kind = {"block_schemas": {"block_type_id": {"any_": [block]}}}
        [schema] = prefect.post(f"{api}/block_schemas/filter", json=kind).json()
        data = {"name": "team", "url": f"http://127.0.0.1:{inbox.server_port}"}
        document = {"name": "team", "block_type_id": block, "block_schema_id": schema["id"]}
        document["data"] = {**data, "json_data": {"text": "{{subject}}: {{body}}"}}
        prefect.post(f"{api}/block_documents/", json=document).raise_for_status()
        space.night = wait_until(ended, 1200, pause=2)[-1]
        family = psutil.Process(server.pid).children(recursive=True)
        listening = [c for c in psutil.net_connections() if c.pid in {p.pid for p in family}]
        space.addresses = {c.laddr.ip for c in listening if c.status == "LISTEN"}
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait()
    wait_until(lambda: not space.processes(), 60)
    space.messages = list(inbox.messages)
    return space


@pytest.fixture(scope="module")
def second(first, tmp_path_factory, inbox):
    """After a gallery was made, a training person took a gate id, and a better model trained."""
    space = first.copy(tmp_path_factory.mktemp("second") / "space")
    source = own_source(space)
    space.run("reid", "embed", source / "0099", "-o", "gallery.parquet")
    gate_id = next(name for name in map(str, range(50)) if drawn_subset(name) == "gate")
    split = pd.read_parquet(space / ".reid/champions/2/splits.parquet")
    (source / split.person_id[split.subset == "train"].iloc[0]).rename(source / gate_id)
    space.said = night(space.set(BETTER)).stdout
    space.messages, space.image = list(inbox.messages), next((source / "0099").rglob("*.jpg"))
    return space


@pytest.fixture
def after_one(first, tmp_path, inbox):
    inbox.messages.clear()
    return first.copy(tmp_path / "space")


@pytest.fixture
def after_two(second, tmp_path):
    return second.copy(tmp_path / "space")


def test_the_schedule_fires_a_night_that_beats_the_model_in_use_and_exports(first, monkeypatch):
    log = first.log.read_text()
    assert first.night["auto_scheduled"] and first.night["state_name"] == "Promoted", log
    assert champion(first) == 2 and "Promoted: version 2" in log
    assert first.addresses == {"127.0.0.1"} and "a new champion" in first.messages[0]
    assert {run.data.tags["started_by"] for run in first.runs()} == {"night", "hand"}
    monkeypatch.chdir(first.folder)
    images = sorted(first.folder.parent.glob("crops/0001/*/*.jpg"))
    exported, wanted = (api.load_model(name).embed(images) for name in ("tracker/reid.onnx", "2"))
    np.testing.assert_allclose(exported, wanted, atol=0.02)


def test_a_nights_stages_are_its_subflow(first):
    parent = (
        "SELECT flow_run_id FROM task_run WHERE id IN (SELECT parent_task_run_id FROM flow_run)"
    )
    assert latest(first, parent) == first.night["id"]


def test_a_better_one_is_promoted_without_the_people_either_has_seen(second):
    assert "Promoted: version 3" in second.said
    client = second.mlflow()
    run = client.get_run(client.get_model_version("reid", "3").run_id).data
    assert run.metrics["gate/gain_low"] > 0 and run.metrics["gate/people_left_out"] == 1
    assert run.params["train.start_from"] == "models:/reid/2" and "train.weights" not in run.params
    assert champion(second) == 3 and "version 3" in second.messages[-1]
    assert "The rule:" in latest(second, "SELECT data FROM artifact")
    cached = {file.stat().st_ino for file in (second / ".dvc/cache").rglob("*")}
    shards = list((second / ".reid").rglob("images/*.parquet"))
    assert len(shards) >= 2 and {shard.stat().st_ino for shard in shards} <= cached


def test_a_night_keeps_the_workspaces_gallery_on_the_champion_and_links_it(second, after_two):
    searched = after_two.run("reid", "search", second.image, "--json")
    [answer] = json.loads(searched.stdout)
    assert (answer["model"], answer["hits"][0]["path"]) == ("models:/reid/3", str(second.image))
    assert "to be embedded" not in searched.stderr
    groups = pd.read_parquet(after_two / ".reid/gallery/.reid/groups/gallery.parquet").group
    assert (len(groups), groups.nunique()) == (400, 100)


def test_a_promotion_a_review_and_other_hardware_train_nothing_and_are_pushed(after_two, tmp_path):
    space, before = after_two.set({"train.device": "cpu"}), after_two.trainings()
    append_decisions(space / "review/decisions.jsonl", [Decision("unsure", "a", "b")])
    assert "unchanged" in night(space).stdout and space.trainings() == before
    space.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    space.run("dvc", "push")
    space.run("bash", "-ec", "git add -A; git commit -m Night; git clone . ../clone")
    clone = Workspace(tmp_path / "clone")
    clone.run("dvc", "pull", "--allow-missing")
    assert len(read_decisions([clone / "data/decisions.jsonl"])) == 1
    assert len(pd.read_parquet(clone / "data/images")) == 400


def test_many_broken_images_fail_the_night_at_once_and_keep_the_champion(after_one, inbox):
    for file in sorted(own_source(after_one).rglob("*.jpg"))[:20]:
        file.write_bytes(b"")
    assert "20 of 400 files are broken" in night(after_one, ok=False).stderr
    assert latest(after_one, "SELECT state_type FROM flow_run") == "FAILED"
    assert latest(after_one, "SELECT run_count FROM task_run") == 1
    assert champion(after_one) == 2 and "20 of 400 files are broken" in inbox.messages.pop()


def test_compare_scores_versions_on_the_same_people(after_two):
    compared = after_two.run("reid", "compare", "2", "models:/reid@champion", "--json")
    assert json.loads(compared.stdout)["models:/reid@champion"]["gain"]["mAP"][1] > 0


def test_galleries_the_export_and_the_status_follow_a_rollback(first, second, after_two):
    space = after_two
    search = ["reid", "search", second.image, "--gallery", "gallery.parquet", "--json"]
    assert json.loads(space.run(*search).stdout)[0]["model"] == "models:/reid/2"
    assert "models:/reid/3" in space.run("reid", "reembed", "gallery.parquet").stdout
    space.run("reid", "rollback")
    assert champion(space) == 2 and list((space / ".reid/champions/2/images").iterdir())
    assert (space / "tracker/reid.onnx").read_bytes() == (first / "tracker/reid.onnx").read_bytes()
    assert "was rolled back" in space.run(*search).stderr

    params = space / "params.yaml"
    params.write_text(params.read_text().replace("epochs:", "epocs:"))
    done = space.run("reid", "status", "--json", ok=False)
    status = json.loads(done.stdout)
    assert "Did you mean train.epochs?" in done.stderr and "rolled back" in status["hold"]
    assert status["nights"][-1]["outcome"] == "Promoted"
    galleries = [(gallery["model"], gallery["rolled_back"]) for gallery in status["galleries"]]
    assert galleries == [("models:/reid/3", True)]
    assert (status["gallery"]["model"], status["gallery"]["behind"]) == ("models:/reid/2", 0)
    text = status_text(status)
    assert "version 2. It returned when version 3" in text and "Nights promote nothing" in text


def test_a_night_fails_when_many_people_are_gone(after_one):
    for person in sorted(own_source(after_one).iterdir())[:50]:
        shutil.rmtree(person)
    assert "has 50 people, and had 100" in night(after_one, ok=False).stderr


@pytest.mark.slow
def test_cancelling_a_night_ends_its_stages(after_one):
    space, port = after_one.set({"train.epochs": 10**5}), free_port()
    server, api = space.start("reid", "nightly", "--port", port), f"http://127.0.0.1:{port}/api"
    prefect = space.prefect()

    def unfinished():
        states = {"state": {"type": {"any_": ["RUNNING", "CANCELLING"]}}}
        return prefect.post(f"{api}/flow_runs/filter", json={"flow_runs": states}).json()

    try:
        wait_until(lambda: "train: epoch 1:" in space.log.read_text())
        [run] = [run for run in unfinished() if run["deployment_id"]]
        [deployment] = prefect.post(f"{api}/deployments/filter").json()
        prefect.post(f"{api}/deployments/{deployment['id']}/pause_deployment")
        prefect.post(
            f"{api}/flow_runs/{run['id']}/set_state", json={"state": {"type": "CANCELLING"}}
        )
        wait_until(lambda: not any("stage" in words for words in space.processes()), 90)
        wait_until(lambda: not unfinished(), 90)
    finally:
        server.terminate()
        server.wait()
    wait_until(lambda: not space.processes(), 60)
    assert "RUNNING" not in [run.info.status for run in space.runs()]
    assert "Cancelled" in space.run("reid", "status").stdout
    assert (space / ".reid/nightly/results/report.html").exists()


@pytest.mark.slow
def test_thirty_nights_store_the_data_about_once(crops, tmp_path):
    source = shutil.copytree(crops, tmp_path / "crops")
    space = Workspace.make(tmp_path / "space", source, {"train.epochs": 1, "nightly.floor": 0})
    space.run(sys.executable, "-c", THIRTY_NIGHTS, source)

    def stored(*patterns):
        files = [
            f.stat() for pattern in patterns for f in space.folder.glob(pattern) if f.is_file()
        ]
        return sum({file.st_ino: file.st_size for file in files}.values())

    data = sum(file.stat().st_size for file in source.rglob("*.jpg"))
    images = stored(".dvc/cache/**/*", "**/images/*")
    print(f"{data} bytes of images are stored in {images}; the workspace takes {stored('**/*')}")
    assert images < 1.25 * data
    decisions = list(versions(space).values())
    # A night that adds only held-out people trains the same weights, and so makes no version.
    outcomes = [night["outcome"] for night in space.json(".reid/nights.json")]
    assert len(outcomes) == 30 == max(versions(space)) + outcomes.count("Unchanged")
    assert decisions.count("not promoted") <= 3
    assert len(list((space / "mlruns").rglob("model.safetensors"))) == len(decisions)
