"""Imports torch, MLflow and the stages once, and forks for each command that a test runs.

A tiny `dvc repro` starts a dozen processes, which spend most of their time importing. Here each is
still a process of its own, with its own environment, folder and open files. Tests of imports, of
signals and of the installed package do without this server.
"""

import atexit
import fcntl
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress

# Not Prefect, which reads its settings when it is imported.
PRELOADED = [
    *(f"reid.tasks.{name}" for name in ("download", "train", "extract", "evaluate", "report")),
    "reid.api",
    "reid.cli",
    "reid.flows.dvc.night_work",
    "reid.tracking.judging",
    "mlflow.store.model_registry.sqlalchemy_store",
    "mlflow.store.tracking.sqlalchemy_store",
    "timm",
]
HIGH_DESCRIPTOR = 500


def accept_in_a_child(listener):
    """Returns only in a forked process. The server ends when its standard input is closed."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        client, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return client
        client.close()
    os._exit(0)


def fork_and_report(client):
    """Returns only in the worker. Its parent ends it if the client goes, and reports its end."""

    def end_with_the_client():
        client.recv(1)
        with suppress(ProcessLookupError):
            os.kill(worker, signal.SIGTERM)

    if worker := os.fork():
        threading.Thread(target=end_with_the_client).start()
        code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
        with suppress(BrokenPipeError):
            client.send(str(code if code >= 0 else 128 - code).encode())
        os._exit(0)
    client.close()


def leave():
    """After all other exit handlers. Python would spend a second on unloading the libraries."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(exit_code)


def become(request, files):
    out_of_the_way = [fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR) for file in files]
    for file in files:
        os.close(file)
    for file, number in zip(out_of_the_way, request["files"], strict=True):
        os.dup2(file, number)
        os.close(file)
    os.chdir(request["folder"])
    os.umask(request["umask"])
    os.environ.clear()
    os.environ.update(request["environment"])
    importlib.reload(sys.modules["reid"])  # It sets variables.
    sys.argv = request["arguments"]
    if request["code"]:
        exec(request["code"], {"__name__": "__main__"})
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    listener, exit_code = socket.socket(fileno=int(sys.argv[1])), 1
    atexit.register(leave)
    for name in PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    client = accept_in_a_child(listener)
    message, files, *_ = socket.recv_fds(client, 2**17, 64)
    fork_and_report(client)
    try:
        become(json.loads(message), files)
    except SystemExit as end:
        exit_code = end.code or 0
