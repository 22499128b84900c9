"""A `dvc repro` with nothing to do, against one bare Prefect flow on its temporary server."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.measuring import Contest, Measured, isolated, timed

BARE_FLOW = """
from reid.flows.prefect.setup import configure
from reid.workspace.paths import Workspace
configure(Workspace.here())
from prefect import flow
flow(name="bare")(lambda: None)()
"""


def idle_repro(workspace: Path) -> Contest:
    isolated(_run, ["dvc", "repro"], workspace, 1)
    report = workspace / "results/report.html"
    written = report.stat().st_mtime_ns
    ours = isolated(_run, ["dvc", "repro"], workspace, 3)
    with tempfile.TemporaryDirectory() as folder:
        isolated(_run, [sys.executable, "-c", BARE_FLOW], Path(folder), 1)  # Makes the database.
        theirs = isolated(_run, [sys.executable, "-c", BARE_FLOW], Path(folder), 3)
    idle = report.stat().st_mtime_ns == written
    words = "nothing ran again" if idle else "the report was written again"
    return Contest("An idle dvc repro", "a bare flow", ours, theirs, idle, words)


def _run(command: list[str], folder: Path, repeats: int) -> Measured:
    variables = {name: value for name, value in os.environ.items() if name != "PREFECT_API_URL"}
    return timed(
        lambda: subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True),
        repeats,
    )
