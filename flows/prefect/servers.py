"""The Prefect and MLflow servers of a workspace, on loopback only and behind its token."""

import logging
import os
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from reid.errors import ReidError, TransientError
from reid.tracking.store import Store
from reid.workspace.paths import Workspace
from reid.workspace.token import USER, new_token, token_of, write_secret

log = logging.getLogger(__name__)
HOST = "127.0.0.1"
START_SECONDS = 240


@contextmanager
def prefect_server(workspace: Workspace, port: int) -> Iterator[str]:
    """The workspace's one server. If another command has started it and stops, this takes over."""
    with ExitStack() as stack:
        if (running := _running_prefect_port(workspace)) is None:
            yield stack.enter_context(_new_prefect_server(workspace, port))
            return

        def take_over() -> None:
            while _is_listening(running):
                time.sleep(1)
            stack.enter_context(_new_prefect_server(workspace, running))

        threading.Thread(target=take_over, daemon=True).start()
        yield f"http://{HOST}:{running}"


def _new_prefect_server(workspace: Workspace, port: int) -> AbstractContextManager[str]:
    variables = {"PREFECT_API_URL": f"http://{HOST}:{port}/api"}
    variables["PREFECT_SERVER_API_AUTH_STRING"] = f"{USER}:{token_of(workspace)}"
    # Any web page that the user visits could otherwise call this server from their browser.
    variables["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = (
        f"http://{HOST}:{port},http://localhost:{port}"
    )
    return _server(workspace, "prefect", ["server", "start"], port, variables)


@contextmanager
def mlflow_server(store: Store, port: int) -> Iterator[str]:
    """Under MLflow's basic authentication. Its one user is made anew, with today's token."""
    store.client.search_experiments()  # Makes the store, or mends it after a move.
    arguments = ["server", "--backend-store-uri", store.uri, "--workers", "1"]
    with tempfile.TemporaryDirectory() as folder:
        options = {
            "default_permission": "NO_PERMISSIONS",
            "database_uri": f"sqlite:///{folder}/users.db",
            "admin_username": USER,
            "admin_password": token_of(store.workspace),
            "auth_cache_ttl_seconds": 3600,  # Otherwise each request hashes the password.
        }
        lines = ["[mlflow]", *(f"{name} = {value}" for name, value in options.items())]
        write_secret(config := Path(folder, "auth.ini"), "\n".join(lines))
        variables = {
            "MLFLOW_AUTH_CONFIG_PATH": str(config),
            "MLFLOW_FLASK_SERVER_SECRET_KEY": new_token(),
            "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        }
        arguments += ["--app-name", "basic-auth"]
        with _server(store.workspace, "mlflow", arguments, port, variables) as address:
            yield address


def serve_uis(workspace: Workspace, mlflow_port: int, prefect_port: int) -> None:
    """Serve until stopped. A server that is configured elsewhere is only pointed to."""
    from prefect.settings import PREFECT_API_URL

    store = Store(workspace)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        mlflow, prefect, token = store.uri, PREFECT_API_URL.value(), token_of(workspace)
        logins = []
        if not mlflow.startswith("http"):
            mlflow = stack.enter_context(mlflow_server(store, mlflow_port))
            logins.append(f"MLflow's user is {USER}, and its password is {token}\n")
        if not prefect:
            prefect = stack.enter_context(prefect_server(workspace, prefect_port))
            logins.append(f"Prefect's password is {USER}:{token}\n")
        pages = f"MLflow:  {store.runs_page(mlflow)}\nPrefect: {prefect.removesuffix('/api')}\n"
        sys.stdout.write("".join([pages, *logins]))
        sys.stdout.flush()
        log.info("Stop with Ctrl-C.")
        threading.Event().wait()


def _running_prefect_port(workspace: Workspace) -> int | None:
    with suppress(OSError):
        port = int(workspace.shared("prefect.port").read_text())
        return port if _is_listening(port) else None
    return None


@contextmanager
def _server(
    workspace: Workspace, name: str, arguments: list[str], port: int, variables: dict[str, str]
) -> Iterator[str]:
    if _is_listening(port):
        raise ReidError(f"Port {port} is taken. Stop what uses it, or name another; see --help.")
    log_file, port_file = workspace.shared(f"{name}.log"), workspace.shared(f"{name}.port")
    command = [sys.executable, "-m", name, *arguments, "--host", HOST, "--port", str(port)]
    with log_file.open("wb") as output:
        server = subprocess.Popen(
            command,
            env=os.environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + START_SECONDS
        while not _is_listening(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise TransientError(f"The {name} server did not start. See {log_file}.")
            time.sleep(0.2)
        port_file.write_text(str(port))
        yield f"http://{HOST}:{port}"
    finally:
        port_file.unlink(missing_ok=True)
        server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
