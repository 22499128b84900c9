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
from reid.tracking.exporting import export_champion
from reid.tracking.logged_models import log_model
from reid.tracking.runs import open_run, run_name
from reid.tracking.store import Store
from reid.tracking.succession import hold
from reid.workspace.paths import Workspace
from tests.own_networks import weak_model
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


@pytest.fixture
def registry(crops, tmp_path, monkeypatch):
    """With versions 1 to 3, of which none is champion."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    store = Store(Workspace(tmp_path))
    with open_run(store, "maker", "maker", "test") as run:
        for number in range(3):
            Registry(store).register(run.id, save_model(crops, tmp_path / f"m{number}", number + 2))
    return Registry(store)


def test_the_history_only_grows_and_a_rejected_model_stays_out(registry):
    for version in "12323":
        registry.promote_by_hand(version)
    before = registry.history()
    assert [registry.roll_back(), registry.roll_back()] == [(2, 3), (1, 2)]
    with pytest.raises(api.ReidError, match="none to go back to"):
        registry.roll_back()
    assert registry.history()[:5] == before and hold(registry.history())

    registry.client.update_model_version("reid", "3", "My note.")
    registry.client.set_registered_model_alias("reid", "champion", "3")
    history = registry.history()
    assert "moved to it in MLflow" in history[-1].reason and not hold(history)
    page = registry.client.get_model_version("reid", "3").description
    assert page == f"**Champion.** {history[-1].reason}\n\nMy note."

    registry.client.delete_model_version("reid", "1")
    with pytest.raises(api.ReidError, match="Version 1 cannot be brought back"):
        registry.roll_back()
    assert (registry.history(), registry.champion()) == (history, 3)


def test_the_tags_of_release_0_3_become_a_history(registry):
    for version, replaced in ((1, "none"), (2, "1"), (3, "2")):
        registry.tag(version, "reid.replaced", replaced)
    registry.tag(2, "reid.promoted_by_hand", "2026-12-01T00:00:00+00:00")
    held = "Version 3 was rolled back at 2026-12-02T00:00:00+00:00"
    registry.client.set_registered_model_tag("reid", "reid.hold", held)
    registry.client.set_registered_model_alias("reid", "champion", "2")
    history = registry.history()
    causes = [(change.cause, change.version) for change in history]
    assert causes == [("gate", 1), ("hand", 2), ("gate", 3), ("rollback", 2)]
    assert hold(history) == held and registry.roll_back() == (1, 2)


def test_a_promoted_folder_keeps_the_run_that_made_it(crops, store, tmp_path):
    with open_run(store, "made", "made", "pipeline") as run:
        log_model(run, folder := save_model(crops, tmp_path / "model", components=7))
    version = Registry(store).promote_by_hand(str(folder))
    assert store.client.get_model_version("reid", str(version)).run_id == run.id


def test_an_onnx_champion_gives_its_files_vectors_and_is_exported_once(crops, store, tmp_path):
    file, images = weak_model(tmp_path / "in-use.onnx"), sorted(crops.rglob("*.jpg"))[:3]
    wanted = api.load_model(file).embed(images)
    assert Registry(store).promote_by_hand(str(file)) == Registry(store).promote_by_hand(str(file))
    file.unlink()
    np.testing.assert_array_equal(api.load_model().embed(images), wanted)
    export_champion(store, str(file))
    written = file.stat().st_ino
    export_champion(store, str(file))
    assert file.stat().st_ino == written
    np.testing.assert_array_equal(api.load_model(file).embed(images), wanted)
    assert f"/{store.experiment('by hand')}/" not in store.runs_page("")


def test_a_runs_name_begins_with_what_sets_it_apart():
    others = ["two_branch quick epochs=3 power=2 #aaaa", "lomo_xqda power=3 #bbbb"]
    name = run_name("two_branch quick epochs=3 power=3", "cccccc", others)
    assert name == "power=3 two_branch quick epochs=3 #cccc"
