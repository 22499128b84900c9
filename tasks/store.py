"""The MLflow store: mlflow.db in the workspace, unless MLFLOW_TRACKING_URI names another."""

import os
import shlex
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

from reid.errors import ReidError
from reid.storage import atomic, read_json, write_json
from reid.tasks import paths

ARTIFACTS, SQLITE = "mlruns", "sqlite:///"
STORED_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def is_local() -> bool:
    return tracking_uri() == f"{SQLITE}{paths.home() / 'mlflow.db'}"


def tracking_uri() -> str:
    """A relative SQLite path is anchored, so that it means the same in a child workspace."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}mlflow.db"
    return f"{SQLITE}{paths.home() / uri.removeprefix(SQLITE)}" if uri.startswith(SQLITE) else uri


def client() -> MlflowClient:
    return _client(tracking_uri(), paths.home())


@cache
def _client(uri: str, home: Path) -> MlflowClient:
    if is_local():
        # Two processes that create the store at once both crash, and so would a store whose
        # creation was cut short.
        with FileLock(home / paths.STATE / "mlflow.lock"):
            if not (home / "mlflow.db").exists():
                with atomic(home / "mlflow.db") as partial:
                    SqlAlchemyStore(f"{SQLITE}{partial}", str(home / ARTIFACTS)).engine.dispose()
            _follow_move(home)
    try:
        return MlflowClient(uri)
    except MlflowException as error:
        if "out-of-date database schema" not in error.message:
            raise
        raise ReidError(
            "The MLflow store is of another version of MLflow. Back it up, and run: "
            f"mlflow db upgrade {shlex.quote(uri) if is_local() else '$MLFLOW_TRACKING_URI'}"
        ) from error


def experiment(name: str) -> str:
    """The id of the experiment, which is created if need be."""
    with FileLock(paths.home() / paths.STATE / "experiments.lock"):
        if found := client().get_experiment_by_name(name):
            if found.lifecycle_stage != "deleted":
                return str(found.experiment_id)
            # Restoring would bring back every run, so the deleted one only gives up its name.
            client().restore_experiment(found.experiment_id)
            client().rename_experiment(found.experiment_id, f"{name} ({found.experiment_id})")
            client().delete_experiment(found.experiment_id)
        location = str(paths.home() / ARTIFACTS / name.replace("/", "-")) if is_local() else None
        kind = {"mlflow.experimentKind": "custom_model_development"}  # Opens on the runs' table.
        return client().create_experiment(name, location, kind)


def _follow_move(home: Path) -> None:
    """MLflow stores absolute paths, and has no call to change them when a workspace moves."""
    record, new = home / paths.STATE / "artifacts.json", f"{home / ARTIFACTS}/"
    old = read_json(record) if record.exists() else None
    if old not in (None, new):
        with closing(sqlite3.connect(home / "mlflow.db", timeout=60)) as database, database:
            for table, column in STORED_PATHS.items():
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                database.execute(update, (old, new))
    if old != new:
        write_json(record, new)
