"""Mending MLflow's absolute paths after a workspace has moved.

MLflow has no call for this, so this is the one place that knows its tables.
tests/test_private_interfaces.py fails if they change.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from reid.storage.files import read_json, write_json

STORED_PATHS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def follow_move(database: Path, artifacts: Path, record: Path) -> None:
    """`record` keeps where the artifacts were when the store was last opened."""
    old, new = read_json(record) if record.exists() else None, f"{artifacts}/"
    if old not in (None, new):
        with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
            for table, column in STORED_PATHS.items():
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                connection.execute(update, (old, new))
    if old != new:
        write_json(record, new)
