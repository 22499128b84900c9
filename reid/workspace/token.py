"""The secret that this user's servers ask for. Loopback lets in every account on a machine."""

import os
import secrets
from pathlib import Path

from filelock import FileLock

from reid.storage.files import atomic, sync
from reid.workspace.paths import Workspace

# The name that goes with the token, where a server asks for a name and a password.
USER = "reid"


def new_token() -> str:
    return secrets.token_hex(24)


def token_file(workspace: Workspace) -> Path:
    return workspace.shared(f"token-{os.getuid()}")


def token_of(workspace: Workspace) -> str:
    """It lasts until its file is deleted, so that addresses and programs survive a restart."""
    file = token_file(workspace)
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            write_secret(file, new_token())
    return file.read_text().strip()


def write_secret(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.touch(0o600)
        partial.write_text(text, "utf-8")
        sync(partial)
