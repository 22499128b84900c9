"""The registry as a record, in a real MLflow store."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from reid import api
from reid.models.card import ModelCard
from reid.tasks import champions, store, tracking
from tests.test_api import save_model
from tests.workspaces import run


@pytest.fixture(scope="module", autouse=True)
def home(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", "")  # Logging a model sets it, for all later tests.
        patch.chdir(folder := tmp_path_factory.mktemp("home"))
        yield folder


def test_a_version_is_one_set_of_weights_even_under_one_run(crops, home):
    first, second = (save_model(crops, home / f"model-{n}", components=n) for n in (3, 4))
    with tracking.open_run("one key", "twice", "test") as run:
        numbers = [champions.register(run.id, folder) for folder in (first, second, first)]
    assert numbers == [1, 2, 1]
    assert api.load_model("models:/reid/2").card.digest == ModelCard.read(second).digest
    assert champions.promote_by_hand(str(second)) == champions.champion() == 2


def test_runs_deleted_by_hand_stay_deleted():
    with tracking.open_run("old", "old", "deleted") as old:
        pass
    store.client().delete_run(old.id)
    store.client().delete_experiment(store.experiment("deleted"))
    with tracking.open_run("new", "new", "deleted") as new:
        pass
    assert [r.info.run_id for r in store.client().search_runs([store.experiment("deleted")])] == [
        new.id
    ]
    assert store.client().get_run(old.id).info.lifecycle_stage == "deleted"


def test_a_store_of_another_mlflow_gives_the_command(home, tmp_path):
    store.client()
    shutil.copy(home / "mlflow.db", tmp_path)
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '0584bdc529eb'")
    failed = run("reid", "rollback", cwd=tmp_path, ok=False, MLFLOW_TRACKING_URI="")
    assert "mlflow db upgrade sqlite:///" in failed.stderr
