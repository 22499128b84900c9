"""The MLflow store: mlflow.db in the workspace, unless MLFLOW_TRACKING_URI names another."""

import os
import shlex
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from reid.errors import ReidError
from reid.storage.files import atomic
from reid.tracking.relocation import follow_move
from reid.workspace.paths import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"
# The experiment of models that were promoted from outside the pipeline. Their runs are empty.
BY_HAND = "by hand"


@dataclass(frozen=True)
class Store:
    """MLflow takes seconds to import, so that waits until `client` is used."""

    workspace: Workspace

    @property
    def database(self) -> Path:
        return self.workspace.origin / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.workspace.origin / "mlruns"

    @property
    def uri(self) -> str:
        """A relative SQLite path is anchored, so that it means the same in a child workspace."""
        uri = os.environ.get("MLFLOW_TRACKING_URI") or f"{SQLITE}{self.database.name}"
        if uri.startswith(SQLITE):
            return f"{SQLITE}{self.workspace.origin / uri.removeprefix(SQLITE)}"
        return uri

    @property
    def is_local(self) -> bool:
        return self.uri == f"{SQLITE}{self.database}"

    @property
    def exists(self) -> bool:
        return not self.is_local or self.database.exists()

    @property
    def client(self) -> "MlflowClient":
        return _connect(self, self.uri)

    def shared(self, name: str) -> Path:
        return Workspace(self.workspace.origin).shared(name)

    def experiment(self, name: str) -> str:
        """The id of the experiment, which is created if need be."""
        client = self.client
        with FileLock(self.shared("experiments.lock")):
            if found := client.get_experiment_by_name(name):
                if found.lifecycle_stage != "deleted":
                    return str(found.experiment_id)
                # Restoring would bring back every run, so the deleted one only gives up its name.
                client.restore_experiment(found.experiment_id)
                client.rename_experiment(found.experiment_id, f"{name} ({found.experiment_id})")
                client.delete_experiment(found.experiment_id)
            location = str(self.artifacts / name.replace("/", "-")) if self.is_local else None
            kind = {"mlflow.experimentKind": "custom_model_development"}
            return client.create_experiment(name, location, kind)

    def runs_page(self, server: str) -> str:
        """The address of the latest run's experiment. The server's own opens on a page for LLMs."""
        found = self.client.search_experiments()
        experiments = [one.experiment_id for one in found if one.name != BY_HAND]
        latest = self.client.search_runs(experiments, max_results=1)
        page = f"/{latest[0].info.experiment_id}/runs" if latest else ""
        return f"{server.rstrip('/')}/#/experiments{page}?workflowType=machine_learning"


@cache
def _connect(store: Store, uri: str) -> "MlflowClient":
    from mlflow import MlflowClient
    from mlflow.exceptions import MlflowException

    if store.is_local:
        # Two processes that create the store at once both crash, and so would a store whose
        # creation was cut short.
        with FileLock(store.shared("mlflow.lock")):
            if not store.database.exists():
                _create(store)
            follow_move(store.database, store.artifacts, store.shared("artifacts.json"))
    try:
        return MlflowClient(uri)
    except MlflowException as error:
        if "out-of-date database schema" not in error.message:
            raise
        raise ReidError(
            "The MLflow store is of another version of MLflow. Back it up, and run: "
            f"mlflow db upgrade {shlex.quote(uri) if store.is_local else '$MLFLOW_TRACKING_URI'}"
        ) from error


def _create(store: Store) -> None:
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with atomic(store.database) as partial:
        SqlAlchemyStore(f"{SQLITE}{partial}", str(store.artifacts)).engine.dispose()
