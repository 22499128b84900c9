"""DVC inside this process, with the stages that it decides to run.

DVC starts a shell and a new Python for each stage, which costs more than a small stage's work, and
turns its error into an exit code. It has no public way to do otherwise, so this is the one place
that uses its private names. tests/test_private_interfaces.py fails if they change.
"""

import logging
import os
from pathlib import Path
from typing import Any

import dvc.stage.run
from dvc.exceptions import DvcException
from dvc.repo import Repo

from reid.errors import TransientError
from reid.flows.dvc.running import run_stage
from reid.flows.dvc.watchdog import mend_locks
from reid.workspace.paths import Workspace


def stale_stages(workspace: Workspace) -> set[str]:
    """Those of flows/dvc.yaml whose inputs or outputs are not as DVC recorded them."""
    try:
        with _repo(workspace) as repo:
            return {name.rpartition(":")[2] for name in repo.status([str(workspace.inner_dvc)])}
    except DvcException as error:
        raise TransientError(f"dvc status failed: {error}") from error


def reproduce(workspace: Workspace, file: Path, stage: str, single: bool = True) -> None:
    """`dvc repro FILE:STAGE`, with `-s` if `single`. For a worker: it takes over the process."""
    raised: list[Exception] = []

    def run_here(executable: str, command: str, **options: Any) -> None:
        try:
            run_stage(command.removeprefix("reid stage "), workspace)
        except Exception as error:
            raised.append(error)
            raise

    dvc.stage.run._run = run_here
    logging.getLogger("dvc").setLevel(logging.ERROR)
    os.chdir(workspace.root)  # As DVC would for the stage's own process.
    try:
        with _repo(workspace) as repo:
            repo.reproduce(f"{file}:{stage}", single_item=single)
    except DvcException as error:
        if raised:
            raise raised[0] from raised[0].__cause__
        raise TransientError(f"DVC {error}: {error.__cause__ or ''}") from error


def _repo(workspace: Workspace) -> Repo:
    mend_locks(workspace.root)
    return Repo(str(workspace.root), _wait_for_lock=True)
