"""Keeping a workspace swept between runs. Every command asks, so this imports little.

A pull or a checkout may bring back somebody who was forgotten, and crops expire as time passes.
"""

import math
import time
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from reid.errors import ReidError
from reid.storage.digests import digest_of
from reid.storage.files import read_json, write_json
from reid.workspace.locking import lock_of
from reid.workspace.paths import Workspace


def catch_up(workspace: Workspace) -> None:
    """Merge what DVC has brought, and sweep, unless nothing has changed since the last time.

    It does not wait for a run that is at work, since that sweeps for itself.
    """
    with suppress(Timeout, PermissionError):
        used = workspace.dataset.exists() or workspace.record.exists() or workspace.review.exists()
        if not (workspace.params.exists() and used) or _is_swept(workspace):
            return
        from reid.record.archive import Archive, home_dataset
        from reid.retention.erasing import sweep

        try:
            dataset = home_dataset(workspace)
        except ReidError:  # The command that needs these settings will say what is wrong.
            return
        archive = Archive(workspace)
        with lock_of(workspace).acquire(timeout=0), archive.lock.acquire(timeout=0):
            archive.merge_snapshot(dataset)
            due = sweep(workspace, dataset.settings.keep_days)
            note = {"stores": _stores(workspace), "due": due if math.isfinite(due) else None}
            write_json(workspace.swept, note)


def _is_swept(workspace: Workspace) -> bool:
    if not workspace.swept.exists():
        return False
    note = read_json(workspace.swept)
    return note["stores"] == _stores(workspace) and time.time() < (note["due"] or math.inf)


def _stores(workspace: Workspace) -> str:
    """A folder's time changes whenever a file comes into it or goes."""
    paths: list[Path] = [workspace.params, workspace.record, workspace.data, workspace.images]
    paths += [workspace.snapshot, workspace.root / "features", workspace.report.parent]
    paths += sorted(workspace.root.glob(".dvc/cache/files/md5/*"))
    return digest_of([path.exists() and path.stat().st_ctime_ns for path in paths])
