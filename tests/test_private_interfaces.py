"""The two places that rely on what DVC and MLflow do not promise. A failure names the place."""

import inspect
import sqlite3
from contextlib import closing

import dvc.stage.run
from dvc.repo import Repo

from reid.tracking.relocation import STORED_PATHS
from reid.tracking.store import Store
from reid.workspace.paths import Workspace


def test_dvc_still_starts_each_command_through_one_function():
    mend = "DVC has changed: mend flows/dvc/in_process.py"
    assert list(inspect.signature(dvc.stage.run._run).parameters)[:2] == ["executable", "cmd"], mend
    assert "_run" in dvc.stage.run.cmd_run.__code__.co_names, mend
    assert "_wait_for_lock" in inspect.signature(Repo).parameters, mend


def test_mlflow_still_keeps_its_paths_in_these_columns(tmp_path):
    store = Store(Workspace(tmp_path))
    store.client.search_experiments()
    with closing(sqlite3.connect(store.database)) as database:
        for table, column in STORED_PATHS.items():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            assert column in columns, "MLflow has changed: mend reid/tracking/relocation.py"
