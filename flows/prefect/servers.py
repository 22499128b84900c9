"""The Prefect and MLflow servers of a workspace, on loopback only."""

import logging
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress

from reid.errors import ReidError, TransientError
from reid.tracking.store import Store
from reid.workspace.paths import Workspace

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
    # Any web page that the user visits could otherwise call this server from their browser.
    variables["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = (
        f"http://{HOST}:{port},http://localhost:{port}"
    )
    return _server(workspace, "prefect", ["server", "start"], port, variables)


def mlflow_server(store: Store, port: int) -> AbstractContextManager[str]:
    store.client.search_experiments()  # Makes the store, or mends it after a move.
    arguments = ["server", "--backend-store-uri", store.uri, "--workers", "1"]
    return _server(
        store.workspace, "mlflow", arguments, port, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    )


def serve_uis(workspace: Workspace, mlflow_port: int, prefect_port: int) -> None:
    """Serve until stopped. A server that is configured elsewhere is only pointed to."""
    from prefect.settings import PREFECT_API_URL

    store = Store(workspace)
    with ExitStack() as stack, suppress(KeyboardInterrupt):
        mlflow, prefect = store.uri, PREFECT_API_URL.value()
        if not mlflow.startswith("http"):
            mlflow = stack.enter_context(mlflow_server(store, mlflow_port))
        prefect = prefect or stack.enter_context(prefect_server(workspace, prefect_port))
        sys.stdout.write(
            f"MLflow:  {store.runs_page(mlflow)}\nPrefect: {prefect.removesuffix('/api')}\n"
        )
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
