"""Driving the product from outside, as a user does."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from functools import cache
from pathlib import Path
from unittest.mock import patch

import psutil
import requests
from typer.testing import CliRunner
from urllib3 import Retry

from reid.cli import app
from reid.settings.loading import read_changes
from reid.settings.writing import render_params
from reid.workspace import paths
from reid.workspace.token import token_of

ROOT = Path(__file__).parents[1]
BEFORE_ANY_TEST = dict(os.environ)
TINY = {
    "network.backbone": "tiny",
    "network.height": 64,
    "network.width": 32,
    "network.stripes": 2,
    "network.dim": 32,
    "train.epochs": 3,
    "train.people_per_batch": 8,
    "train.small_share": 0,
    "train.checkpoint_minutes": 0,
    "train.learning_rate": 3e-3,
    "sltrl.steps": 10,
    "lomo.components": 40,
    "methods.learners": ["sltrl"],
    "nightly.settle_seconds": 0,
}


def environment(**more):
    path = f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, "PATH": path, **more}


@cache
def warm_server():
    """tests/warm/server.py, which ends with this process, and the folder of its socket."""
    folder = tempfile.TemporaryDirectory()
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"{folder.name}/socket")
        listener.listen()
        command = [sys.executable, "-P", ROOT / "tests/warm/server.py", str(listener.fileno())]
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "cwd": ROOT}
        options["env"] = BEFORE_ANY_TEST
        return subprocess.Popen(command, pass_fds=[listener.fileno()], **options), folder


def warm():
    """The variables under which commands are spared their imports."""
    address = f"{warm_server()[1].name}/socket"
    return {"PYTHONPATH": str(ROOT / "tests/warm"), "WARM_SERVER": address}


def run(*command, cwd=None, ok=True, **variables):
    """It runs warm, unless a variable tells Python how to start."""
    if not any(name.startswith("PYTHON") for name in variables):
        variables |= warm()
    done = subprocess.run(
        [*map(str, command)], cwd=cwd, env=environment(**variables), capture_output=True, text=True
    )
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, seconds=600, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(pause)
    return value


def run_stages(workspace, labelled=True):
    """All the stages of a `reid.workspace.paths.Workspace`, here, without DVC and Prefect."""
    from reid.flows.dvc.running import run_stage
    from reid.flows.dvc.stages import inner_stages
    from reid.tasks.plans import settings_of_run

    with patch.dict(os.environ):  # Logging a model notes the store there.
        for name in ("settings", "crop", "download", "split"):
            run_stage(name, workspace)
        for stage in inner_stages(settings_of_run(workspace), [], labelled):
            run_stage(stage.name, workspace)


class Workspace:
    def __init__(self, folder):
        self.folder, self.log = folder, folder.parent / f"{folder.name}.log"

    @classmethod
    def make(cls, folder, source, changes=None):
        done = CliRunner().invoke(app, ["init", str(folder), "--source", str(source)])
        assert not done.exit_code, done.exception
        return cls(folder).set({**TINY, **(changes or {})})

    def copy(self, folder):
        """For one test to change. Its source stays where it is."""
        copied = {}

        def keep_links(source, target):
            if (inode := os.stat(source).st_ino) in copied:  # noqa: PTH116
                return os.link(copied[inode], target)
            copied[inode] = target
            return shutil.copy2(source, target)

        return Workspace(shutil.copytree(self.folder, folder, copy_function=keep_links))

    def __truediv__(self, name):
        return self.folder / name

    def set(self, changes):
        params = self / "params.yaml"
        params.write_text(render_params({**read_changes(params), **changes}), "utf-8")
        return self

    def run(self, *command, **options):
        return run(*command, cwd=self.folder, **options)

    def start(self, *command, **variables):
        """In a session of its own, with its output in `log`."""
        with self.log.open("w") as log:
            return subprocess.Popen(
                [*map(str, command)],
                cwd=self.folder,
                env=environment(**variables),
                stdout=log,
                stderr=log,
                stdin=subprocess.DEVNULL,
                start_new_session=True,
                # A job in a shell's background inherits a deaf ear for Ctrl-C.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def processes(self):
        everyone = psutil.process_iter(["cwd", "cmdline"])
        inside = [p for p in everyone if Path(p.info["cwd"] or "/").is_relative_to(self.folder)]
        return [p.info["cmdline"] for p in inside if p.pid != os.getpid()]

    def token(self):
        return token_of(paths.Workspace(self.folder))

    def prefect(self):
        """A session for the Prefect server that this workspace starts."""
        session = requests.Session()
        session.auth = ("reid", self.token())
        # It answers 503 while its database is busy, and Prefect's own client then tries again.
        busy = Retry(8, connect=0, status_forcelist=[503], allowed_methods=None, backoff_factor=0.5)
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=busy))
        return session

    def json(self, name):
        return json.loads((self / name).read_text("utf-8"))

    def mlflow(self):
        from mlflow import MlflowClient

        return MlflowClient(f"sqlite:///{self / 'mlflow.db'}")

    def trainings(self):
        """The seconds of each run that has trained a network. Any more work adds to them."""
        trained = [run for run in self.runs() if "train.device" in run.data.params]
        return {run.info.run_id: run.data.tags["reid.seconds"] for run in trained}

    def runs(self):
        client = self.mlflow()
        return client.search_runs([e.experiment_id for e in client.search_experiments()])
