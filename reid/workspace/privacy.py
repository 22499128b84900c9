"""Keeping a workspace no more readable than its source."""

from collections.abc import Iterable
from pathlib import Path

from reid.storage.permissions import closed_bits, restrict
from reid.workspace.paths import Workspace


def close_like(workspace: Workspace, files: Iterable[Path | str]) -> None:
    """Whoever cannot read these files cannot enter the folders that hold what is made from them."""
    if bits := closed_bits(files):
        for folder in workspace.private_folders:
            folder.mkdir(parents=True, exist_ok=True)
        restrict(workspace.private_folders, bits)
