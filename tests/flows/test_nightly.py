"""Nights in a row, against real Prefect, DVC and MLflow. The tests run in order."""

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

from reid.data.datasets.custom.splitting import person_subsets
from reid.data.synthetic import draw_dataset
from tests.workspaces import Workspace, free_port, wait_until

BETTER = {"train.epochs": 25, "nightly.from_champion": True}
# In one process, to start Prefect's server once.
THIRTY_NIGHTS = """
import pathlib, sys
from reid.flows import prefect_setup
prefect_setup.configure()
from reid.data.synthetic import draw_dataset
from reid.flows.prefect.schedule import run_once
for first in range(60, 180, 4):
    draw_dataset(pathlib.Path(sys.argv[1]), range(first, first + 4), cameras=3, shots=2)
    run_once()
"""


@pytest.fixture(scope="module")
def space(tmp_path_factory):
    base = tmp_path_factory.mktemp("nightly")
    draw_dataset(base / "crops", range(100), cameras=3, shots=2)
    changes = {"train.epochs": 2, "nightly.keep": 1, "nightly.floor": 0.02}
    return Workspace.make(base / "space", base / "crops", changes)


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
    return {int(v.version): v.tags["decision"] for v in space.mlflow().search_model_versions()}


def latest(space, query):
    with closing(sqlite3.connect(space / ".reid/prefect/prefect.db")) as database:
        return database.execute(f"{query} ORDER BY created DESC").fetchone()[0]


def crops(space):
    return space.folder.parent / "crops"


def test_the_schedule_itself_fires_the_first_night_whose_model_becomes_champion(space, inbox):
    api = f"http://127.0.0.1:{(port := free_port())}/api"
    server = space.set({"nightly.cron": "* * * * *"}).start("reid", "nightly", "--port", port)

    def ended():
        assert server.poll() is None, space.log.read_text()
        states = {"state": {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}}
        scheduled = {"flow_runs": states, "flows": {"name": {"any_": ["nightly"]}}}
        return requests.post(f"{api}/flow_runs/filter", json=scheduled).json()

    try:
        wait_until(lambda: "Retraining at" in space.log.read_text() or server.poll() is not None)
        first = wait_until(ended, pause=2)[-1]
        family = psutil.Process(server.pid).children(recursive=True)
        listening = [c for c in psutil.net_connections() if c.pid in {p.pid for p in family}]
        assert {c.laddr.ip for c in listening if c.status == "LISTEN"} == {"127.0.0.1"}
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
    assert first["auto_scheduled"] and first["state_name"] == "Promoted", space.log.read_text()
    assert champion(space) == 1
    wait_until(lambda: not space.processes(), 60)
    space.set({"nightly.notify": ["custom-webhook/team"]})


def test_unchanged_data_trains_nothing(space):
    assert "unchanged" in night(space).stdout
    assert len(space.runs()) == 1


def test_a_worse_challenger_is_registered_and_not_promoted(space, inbox):
    assert "Not promoted: version 2" in night(space.set({"train.epochs": 0})).stdout
    assert (champion(space), versions(space)[2], inbox.messages) == (1, "not promoted", [])
    assert "gain_low" in latest(space, "SELECT data FROM artifact")


def test_a_better_one_is_promoted_without_the_people_either_has_seen(space, inbox):
    space.run("reid", "embed", crops(space), "-o", "gallery.parquet")
    names = pd.DataFrame({"person_id": [*map(str, range(50))], "subset": None}, dtype="str")
    gate_id = next(name for name, subset in person_subsets(names).items() if subset == "gate")
    split = pd.read_parquet(space / ".reid/champions/1/splits.parquet")
    (crops(space) / split.person_id[split.subset == "train"].iloc[0]).rename(crops(space) / gate_id)

    assert "Promoted: version 3" in night(space.set(BETTER)).stdout
    figures = (
        space.mlflow().get_run(space.mlflow().get_model_version("reid", "3").run_id).data.metrics
    )
    assert figures["gate/gain_low"] > 0 and figures["gate/people_left_out"] == 1
    assert champion(space) == 3 and "a new champion" in inbox.messages.pop()


def test_a_promotion_is_not_a_change(space):
    assert "unchanged" in night(space).stdout


def test_yesterdays_gallery_still_works_and_one_command_moves_it(space):
    image = crops(space) / "0099"
    search = [
        "reid",
        "search",
        next(image.rglob("*.jpg")),
        "--gallery",
        "gallery.parquet",
        "--json",
    ]
    [answer] = json.loads(space.run(*search).stdout)
    assert (answer["model"], answer["hits"][0]["distance"]) == ("models:/reid/1", 0)
    space.run(
        "reid", "embed", image, "-o", "gallery.parquet", "--model", "models:/reid/1", "--force"
    )
    assert "models:/reid/3" in space.run("reid", "reembed", "gallery.parquet").stdout


def test_one_broken_image_is_named_and_set_aside_and_old_challengers_are_pruned(space):
    broken = next((crops(space) / "0098").rglob("*.jpg"))
    broken.write_bytes(broken.read_bytes()[:900])
    done = night(space.set({"train.epochs": 0, "nightly.from_champion": False, "seed": 2}))
    name = broken.relative_to(crops(space)).as_posix()
    assert name in done.stderr and name in latest(space, "SELECT data FROM artifact")
    assert versions(space) == {1: "promoted", 3: "promoted", 4: "not promoted"}
    assert len(list((space / "mlruns").rglob("model.safetensors"))) == 3
    cached = {file.stat().st_ino for file in (space / ".dvc/cache").rglob("*")}
    shards = list((space / ".reid").rglob("images/*.parquet"))
    assert len(shards) >= 3 and {shard.stat().st_ino for shard in shards} <= cached


def test_many_broken_images_fail_the_night_at_once_and_keep_the_champion(space, inbox):
    shutil.copytree(crops(space), space.folder.parent / "whole")
    for file in sorted(crops(space).rglob("*.jpg"))[:20]:
        file.write_bytes(b"")
    assert "21 of 400 files are broken" in night(space, ok=False).stderr
    assert latest(space, "SELECT state_type FROM flow_run") == "FAILED"
    assert latest(space, "SELECT run_count FROM task_run") == 1
    assert champion(space) == 3 and "21 of 400 files are broken" in inbox.messages.pop()
    space.set({"dataset.source": str(space.folder.parent / "whole")})


def test_compare_and_rollback(space):
    scores = json.loads(space.run("reid", "compare", "1", "models:/reid@champion", "--json").stdout)
    assert scores["models:/reid@champion"]["gain"]["mAP"][1] > 0
    space.run("reid", "rollback")
    assert champion(space) == 1 and list((space / ".reid/champions/1/images").iterdir())
    assert "none to go back to" in space.run("reid", "rollback", ok=False).stderr


def test_a_rollback_holds_until_a_promotion_by_hand(space):
    done = night(space.set({**BETTER, "seed": 1}))
    assert "Version 3 was rolled back" in done.stdout and champion(space) == 1
    status = json.loads(space.run("reid", "status", "--json").stdout)
    assert status["champion"]["version"] == 1 and "rolled back" in status["hold"]
    assert status["nights"][-1]["outcome"] == "NotPromoted"
    assert [(g["model"], g["rolled_back"]) for g in status["galleries"]] == [
        ("models:/reid/3", True)
    ]
    space.run("reid", "promote", "5")
    text = space.run("reid", "status").stdout
    assert "version 5. It was promoted by hand" in text and "Nights promote nothing" not in text


def test_a_decision_never_changes(space):
    space.set({"nightly.from_champion": False, "train.start_from": "models:/reid/1"})
    before = versions(space)
    assert "whose decision is unchanged" in night(space.set({"nightly.floor": 0.5})).stdout
    assert versions(space) == before and champion(space) == 5


def test_a_night_fails_when_many_people_are_gone(space):
    for person in sorted((space.folder.parent / "whole").iterdir())[:50]:
        shutil.rmtree(person)
    assert "has 50 people, and had 100" in night(space, ok=False).stderr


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
    assert max(versions(space)) == 30 and decisions.count("not promoted") <= 3
    assert len(list((space / "mlruns").rglob("model.safetensors"))) == len(decisions)
