"""Nights, against real Prefect, DVC and MLflow. Each test has its own copy of a workspace."""

import json
import shutil
import signal
import sqlite3
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import psutil
import pytest
import requests

from reid.data.datasets.custom.splitting import drawn_subset
from reid.data.synthetic import draw_dataset
from reid.people.decisions import Decision, append_decisions, read_decisions
from reid.settings.loading import read_changes
from tests.workspaces import Workspace, free_port, wait_until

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
    """After a first night, which the schedule itself has fired."""
    base = tmp_path_factory.mktemp("first")
    draw_dataset(base / "crops", range(100), cameras=3, shots=2)
    changes = {"train.epochs": 8, "nightly.keep": 1, "nightly.floor": 0.02}
    space = Workspace.make(base / "space", base / "crops", changes)
    api = f"http://127.0.0.1:{(port := free_port())}/api"
    server = space.set({"nightly.cron": "* * * * *"}).start("reid", "nightly", "--port", port)

    def ended():
        assert server.poll() is None, space.log.read_text()
        states = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
        scheduled = {"flow_runs": states, "flows": {"name": {"any_": ["nightly"]}}}
        return requests.post(f"{api}/flow_runs/filter", json=scheduled).json()

    try:
        wait_until(lambda: "Retraining at" in space.log.read_text() or server.poll() is not None)
        space.night = wait_until(ended, pause=1)[-1]
        family = psutil.Process(server.pid).children(recursive=True)
        listening = [c for c in psutil.net_connections() if c.pid in {p.pid for p in family}]
        space.addresses = {c.laddr.ip for c in listening if c.status == "LISTEN"}
        block = requests.get(f"{api}/block_types/slug/custom-webhook").json()["id"]
        kind = {"block_schemas": {"block_type_id": {"any_": [block]}}}
        [schema] = requests.post(f"{api}/block_schemas/filter", json=kind).json()
        data = {"name": "team", "url": f"http://127.0.0.1:{inbox.server_port}"}
        document = {"name": "team", "block_type_id": block, "block_schema_id": schema["id"]}
        document["data"] = {**data, "json_data": {"text": "{{subject}}: {{body}}"}}
        requests.post(f"{api}/block_documents/", json=document).raise_for_status()
    finally:
        server.send_signal(signal.SIGTERM)
        server.wait()
    wait_until(lambda: not space.processes(), 60)
    return space.set({"nightly.notify": ["custom-webhook/team"]})


@pytest.fixture(scope="module")
def second(first, tmp_path_factory, inbox):
    """After a gallery was made, a training person took a gate id, and a better model trained."""
    space = first.copy(tmp_path_factory.mktemp("second") / "space")
    source = own_source(space)
    space.run("reid", "embed", source / "0099", "-o", "gallery.parquet")
    gate_id = next(name for name in map(str, range(50)) if drawn_subset(name) == "gate")
    split = pd.read_parquet(space / ".reid/champions/1/splits.parquet")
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


def test_the_schedule_fires_a_night_whose_model_becomes_champion(first):
    assert first.night["auto_scheduled"], first.log.read_text()
    assert first.night["state_name"] == "Promoted" and champion(first) == 1, first.log.read_text()
    assert first.addresses == {"127.0.0.1"} and "Promoted: version 1" in first.log.read_text()
    assert [run.data.tags["started_by"] for run in first.runs()] == ["night"]


def test_a_nights_stages_are_its_subflow(first):
    parent = (
        "SELECT flow_run_id FROM task_run WHERE id IN (SELECT parent_task_run_id FROM flow_run)"
    )
    assert latest(first, parent) == first.night["id"]


def test_unchanged_data_and_other_hardware_train_nothing(after_one):
    assert "unchanged" in night(after_one.set({"train.device": "cpu"})).stdout
    assert len(after_one.runs()) == 1


def test_worse_challengers_are_registered_and_not_promoted_and_then_pruned(after_one, inbox):
    space, source = after_one.set({"train.epochs": 0}), own_source(after_one)
    said = night(space)
    assert "Not promoted: version 2" in said.stdout and "Not promoted" not in said.stderr
    assert (champion(space), versions(space)[2], inbox.messages) == (1, "not promoted", [])
    decision = latest(space, "SELECT data FROM artifact")
    assert "The rule:" in decision and "The champion was version 1" in decision

    broken = next((source / "0098").rglob("*.jpg"))
    broken.write_bytes(broken.read_bytes()[:900])
    done, name = night(space.set({"seed": 2})), broken.relative_to(source).as_posix()
    assert name in done.stderr and name in latest(space, "SELECT data FROM artifact")
    assert versions(space) == {1: "promoted", 3: "not promoted"}
    assert len(list((space / "mlruns").rglob("model.safetensors"))) == 2
    cached = {file.stat().st_ino for file in (space / ".dvc/cache").rglob("*")}
    shards = list((space / ".reid").rglob("images/*.parquet"))
    assert len(shards) >= 2 and {shard.stat().st_ino for shard in shards} <= cached


def test_a_better_one_is_promoted_without_the_people_either_has_seen(second):
    assert "Promoted: version 2" in second.said
    client = second.mlflow()
    figures = client.get_run(client.get_model_version("reid", "2").run_id).data.metrics
    assert figures["gate/gain_low"] > 0 and figures["gate/people_left_out"] == 1
    assert champion(second) == 2 and "a new champion" in second.messages[-1]


def test_a_night_keeps_the_workspaces_gallery_on_the_champion(second, after_two):
    gallery = json.loads(after_two.run("reid", "status", "--json").stdout)["gallery"]
    assert (gallery["model"], gallery["images"], gallery["behind"]) == ("models:/reid/2", 400, 0)
    searched = after_two.run("reid", "search", second.image, "--json")
    assert json.loads(searched.stdout)[0]["hits"][0]["path"] == str(second.image)
    assert "to be embedded" not in searched.stderr


def test_a_site_that_only_runs_nights_pushes_its_record_and_decisions(after_one, tmp_path):
    append_decisions(after_one / "review/decisions.jsonl", [Decision("unsure", "a", "b")])
    assert "unchanged" in night(after_one).stdout
    after_one.run("dvc", "remote", "add", "--default", "shelf", tmp_path / "shelf")
    after_one.run("dvc", "push")
    after_one.run("bash", "-ec", "git add -A; git commit -m Night; git clone . ../clone")
    clone = Workspace(tmp_path / "clone")
    clone.run("dvc", "pull", "--allow-missing")
    assert len(read_decisions([clone / "data/decisions.jsonl"])) == 1
    assert len(pd.read_parquet(clone / "data/images")) == 400


def test_a_promotion_is_not_a_change(after_two):
    assert "unchanged" in night(after_two).stdout


def test_yesterdays_gallery_still_works_and_one_command_moves_it(second, after_two):
    search = ["reid", "search", second.image, "--gallery", "gallery.parquet", "--json"]
    [answer] = json.loads(after_two.run(*search).stdout)
    assert (answer["model"], answer["hits"][0]["path"]) == ("models:/reid/1", str(second.image))
    assert "models:/reid/2" in after_two.run("reid", "reembed", "gallery.parquet").stdout


def test_many_broken_images_fail_the_night_at_once_and_keep_the_champion(after_one, inbox):
    for file in sorted(own_source(after_one).rglob("*.jpg"))[:20]:
        file.write_bytes(b"")
    assert "20 of 400 files are broken" in night(after_one, ok=False).stderr
    assert latest(after_one, "SELECT state_type FROM flow_run") == "FAILED"
    assert latest(after_one, "SELECT run_count FROM task_run") == 1
    assert champion(after_one) == 1 and "20 of 400 files are broken" in inbox.messages.pop()


def test_compare_scores_versions_on_the_same_people(after_two):
    compared = after_two.run("reid", "compare", "1", "models:/reid@champion", "--json")
    assert json.loads(compared.stdout)["models:/reid@champion"]["gain"]["mAP"][1] > 0


def test_a_rollback_holds_until_a_promotion_by_hand(second, after_two):
    space = after_two
    space.run("reid", "reembed", "gallery.parquet")
    space.run("reid", "rollback")
    assert champion(space) == 1 and list((space / ".reid/champions/1/images").iterdir())
    assert "none to go back to" in space.run("reid", "rollback", ok=False).stderr
    searched = space.run("reid", "search", second.image, "--gallery", "gallery.parquet")
    assert "was rolled back" in searched.stderr

    done = night(space.set({"seed": 1}))
    assert "Version 2 was rolled back" in done.stdout and champion(space) == 1
    status = json.loads(space.run("reid", "status", "--json").stdout)
    assert status["champion"]["version"] == 1 and "rolled back" in status["hold"]
    assert status["nights"][-1]["outcome"] == "NotPromoted"
    galleries = [(gallery["model"], gallery["rolled_back"]) for gallery in status["galleries"]]
    assert galleries == [("models:/reid/2", True)]
    assert status["gallery"]["model"] == "models:/reid/1"
    space.run("reid", "promote", "3")
    text = space.run("reid", "status").stdout
    assert "version 3. It was promoted by hand" in text and "Nights promote nothing" not in text


def test_a_decision_never_changes(after_one):
    assert "whose decision is unchanged" in night(after_one.set({"nightly.floor": 0.9})).stdout
    assert versions(after_one) == {1: "promoted"} and champion(after_one) == 1


def test_a_night_fails_when_many_people_are_gone(after_one):
    for person in sorted(own_source(after_one).iterdir())[:50]:
        shutil.rmtree(person)
    assert "has 50 people, and had 100" in night(after_one, ok=False).stderr


@pytest.mark.slow
def test_cancelling_a_night_ends_its_stages(after_one):
    space, port = after_one.set({"train.epochs": 10**5}), free_port()
    server, api = space.start("reid", "nightly", "--port", port), f"http://127.0.0.1:{port}/api"

    def unfinished():
        states = {"state": {"type": {"any_": ["RUNNING", "CANCELLING"]}}}
        return requests.post(f"{api}/flow_runs/filter", json={"flow_runs": states}).json()

    try:
        wait_until(lambda: "train: epoch 1:" in space.log.read_text())
        [run] = [run for run in unfinished() if run["deployment_id"]]
        [deployment] = requests.post(f"{api}/deployments/filter").json()
        requests.post(f"{api}/deployments/{deployment['id']}/pause_deployment")
        requests.post(
            f"{api}/flow_runs/{run['id']}/set_state", json={"state": {"type": "CANCELLING"}}
        )
        wait_until(lambda: not any("stage" in words for words in space.processes()), 90)
        wait_until(lambda: not unfinished(), 90)
    finally:
        server.terminate()
        server.wait()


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
