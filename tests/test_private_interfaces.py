"""The one place that relies on what MLflow does not promise."""

import sqlite3
from contextlib import closing

from reid.tracking.relocation import STORED_PATHS
from reid.tracking.store import Store
from reid.workspace.paths import Workspace


def test_mlflow_still_keeps_its_paths_in_these_columns(tmp_path):
    store = Store(Workspace(tmp_path))
    store.client.search_experiments()
    with closing(sqlite3.connect(store.database)) as database:
        for table, column in STORED_PATHS.items():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            assert column in columns, "MLflow has changed: mend reid/tracking/relocation.py"
