"""The registry as a record, in a real MLflow store."""

import base64
import shutil
import sqlite3
from contextlib import closing

import mlflow
import numpy as np
import pytest
from fastapi.testclient import TestClient
from mlflow.pyfunc import scoring_server

from reid import api
from reid.models.card import ModelCard
from reid.tracking.champions import Registry
from reid.tracking.logged_models import log_model
from reid.tracking.runs import open_run
from reid.tracking.store import Store
from reid.workspace.paths import Workspace
from tests.test_api import save_model
from tests.workspaces import run


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", "")  # Logging a model sets it, for all later tests.
        patch.chdir(folder := tmp_path_factory.mktemp("home"))
        yield folder


@pytest.fixture
def store(home):
    return Store(Workspace(home))


def test_a_version_is_one_set_of_weights_even_under_one_run(crops, home, store):
    first, second = (save_model(crops, home / f"model-{n}", components=n) for n in (3, 4))
    with open_run(store, "one key", "twice", "test") as run:
        numbers = [Registry(store).register(run.id, folder) for folder in (first, second, first)]
    assert numbers == [1, 2, 1]
    assert api.load_model("models:/reid/2").card.digest == ModelCard.read(second).digest
    assert Registry(store).promote_by_hand(str(second)) == Registry(store).champion() == 2


def test_runs_deleted_by_hand_stay_deleted(store):
    with open_run(store, "old", "old", "deleted") as old:
        pass
    store.client.delete_run(old.id)
    store.client.delete_experiment(store.experiment("deleted"))
    with open_run(store, "new", "new", "deleted") as new:
        pass
    assert [r.info.run_id for r in store.client.search_runs([store.experiment("deleted")])] == [
        new.id
    ]
    assert store.client.get_run(old.id).info.lifecycle_stage == "deleted"


def test_a_store_of_another_mlflow_gives_the_command(home, store, tmp_path):
    store.client.search_experiments()
    shutil.copy(home / "mlflow.db", tmp_path)
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '0584bdc529eb'")
    failed = run("reid", "rollback", cwd=tmp_path, ok=False, MLFLOW_TRACKING_URI="")
    assert "mlflow db upgrade sqlite:///" in failed.stderr


def test_a_runs_duration_leaves_out_the_time_between_its_stages(store):
    with open_run(store, "twice", "twice", "durations") as run:
        run.tag("first", "stage")
    run.tag("reid.seconds", "3600")
    with open_run(store, "twice", "twice", "durations") as run:
        info = store.client.get_run(run.id).info
    assert store.client.get_run(run.id).info.end_time - info.start_time == pytest.approx(
        3.6e6, rel=0.01
    )


@pytest.mark.parametrize("form", ["inputs", "instances", "dataframe_records"])
def test_mlflows_server_takes_each_form_of_request(crops, store, tmp_path, form):
    with open_run(store, "served", "served", "test") as run:
        uri = log_model(run, save_model(crops, tmp_path / "model"))
    files = [file.read_bytes() for file in sorted(crops.rglob("*.jpg"))[:2]]
    encoded = [base64.b64encode(file).decode() for file in files]
    body = {"image": encoded} if form == "inputs" else [{"image": text} for text in encoded]
    with TestClient(scoring_server.init(mlflow.pyfunc.load_model(uri))) as client:
        answer = client.post("/invocations", json={form: body}).json()
    wanted = api.load_model(tmp_path / "model").embed(files)
    np.testing.assert_allclose(answer["predictions"], wanted, atol=1e-5)
