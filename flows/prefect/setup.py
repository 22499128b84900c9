"""Prefect's settings. They are read when Prefect is imported, so call `configure` before that."""

import os
import signal
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from reid.workspace.paths import Workspace
from reid.workspace.token import USER, new_token

TEMPORARY_TOKEN = new_token()


def configure(workspace: Workspace) -> None:
    """Keep the run history in the workspace, and send nothing anywhere else."""
    folder = workspace.shared("prefect")
    folder.mkdir(parents=True, exist_ok=True)
    for name, value in {
        "SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
        "SERVER_MEMO_STORE_PATH": str(folder / "memo_store.toml"),
        "SERVER_EPHEMERAL_ENABLED": "true",
        "SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "240",
        "SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
        "SERVER_ANALYTICS_ENABLED": "false",
        "SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "SERVER_LOGGING_LEVEL": "CRITICAL",
        "CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
        # The terminal shows our own lines. Prefect's go to its UI.
        "LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    }.items():
        os.environ.setdefault(f"PREFECT_{name}", value)
    os.environ.setdefault("DO_NOT_TRACK", "1")


@contextmanager
def connected() -> Iterator[None]:
    """Start Prefect's temporary server, unless PREFECT_API_URL names one.

    It asks for a password that only this process knows. And Ctrl-C does not reach it: otherwise it
    would die first, and the flow would spend minutes trying to tell it so.
    """
    from prefect import get_client
    from prefect.settings import PREFECT_API_URL

    if PREFECT_API_URL.value():
        yield
        return
    # Kinds of block are for making one in the UI, which the temporary server does not have.
    for name in ("REGISTER_BLOCKS_ON_START", "MEMOIZE_BLOCK_AUTO_REGISTRATION"):
        os.environ.setdefault(f"PREFECT_SERVER_{name}", "false")
    with with_password(TEMPORARY_TOKEN):
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # Children inherit this.
        try:
            get_client(sync_client=True)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)
        yield


def with_password(token: str) -> AbstractContextManager[object]:
    """For Prefect's clients, and for the temporary server that they may start."""
    from prefect import settings

    names = (settings.PREFECT_API_AUTH_STRING, settings.PREFECT_SERVER_API_AUTH_STRING)
    return settings.temporary_settings(dict.fromkeys(names, f"{USER}:{token}"))
