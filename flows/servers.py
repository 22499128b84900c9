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

from reid.errors import PassingError, ReidError
from reid.tasks import paths, store

log = logging.getLogger(__name__)
HOST = "127.0.0.1"
START_SECONDS = 240


@contextmanager
def prefect_server(port: int) -> Iterator[str]:
    """The workspace's one server. If another command has started it and stops, this takes over."""
    with ExitStack() as stack:
        if (running := _running_prefect_port()) is None:
            yield stack.enter_context(_new_prefect_server(port))
            return

        def take_over() -> None:
            while _is_listening(running):
                time.sleep(1)
            stack.enter_context(_new_prefect_server(running))

        threading.Thread(target=take_over, daemon=True).start()
        yield f"http://{HOST}:{running}"


def _new_prefect_server(port: int) -> AbstractContextManager[str]:
    variables = {"PREFECT_API_URL": f"http://{HOST}:{port}/api"}
    # Any web page that the user visits could otherwise call this server from their browser.
    variables["PREFECT_SERVER_CORS_ALLOWED_ORIGINS"] = (
        f"http://{HOST}:{port},http://localhost:{port}"
    )
    return _server("prefect", ["server", "start"], port, variables)


def mlflow_server(port: int) -> AbstractContextManager[str]:
    store.client()
    arguments = ["server", "--backend-store-uri", store.tracking_uri(), "--workers", "1"]
    return _server("mlflow", arguments, port, {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"})


def serve_uis(mlflow_port: int, prefect_port: int) -> None:
    """Serve until stopped. A server that is configured elsewhere is only pointed to."""
    from prefect.settings import PREFECT_API_URL

    with ExitStack() as stack, suppress(KeyboardInterrupt):
        mlflow, prefect = store.tracking_uri(), PREFECT_API_URL.value()
        if not mlflow.startswith("http"):
            mlflow = stack.enter_context(mlflow_server(mlflow_port))
        prefect = prefect or stack.enter_context(prefect_server(prefect_port))
        sys.stdout.write(f"MLflow:  {mlflow}\nPrefect: {prefect.removesuffix('/api')}\n")
        sys.stdout.flush()
        log.info("Stop with Ctrl-C.")
        threading.Event().wait()


def _running_prefect_port() -> int | None:
    with suppress(OSError):
        port = int((paths.STATE / "prefect.port").read_text())
        return port if _is_listening(port) else None
    return None


@contextmanager
def _server(name: str, arguments: list[str], port: int, variables: dict[str, str]) -> Iterator[str]:
    if _is_listening(port):
        raise ReidError(f"Port {port} is taken. Stop what uses it, or name another; see --help.")
    log_file, port_file = paths.STATE / f"{name}.log", paths.STATE / f"{name}.port"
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
                raise PassingError(f"The {name} server did not start. See {log_file}.")
            time.sleep(0.2)
        port_file.write_text(str(port))
        yield f"http://{HOST}:{port}"
    finally:
        port_file.unlink(missing_ok=True)
        server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
