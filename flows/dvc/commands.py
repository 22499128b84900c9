"""DVC's command line, with a stage's log lines and its error passed back."""

import json
import os
import re
import signal
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path

from reid.cores import numba_limit, usable_cores
from reid.errors import USER_ERROR_EXIT, ReidError, TransientError
from reid.flows.dvc.watchdog import mend_locks
from reid.flows.dvc.workers import KILLED
from reid.workspace.paths import Workspace

# Without --wait-for-lock, a stage that ends while another is being hashed would go unrecorded.
DVC = [sys.executable, "-P", "-m", "dvc", "--wait-for-lock"]
THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL")]
# How a stage begins its last words, and how DVC begins its own lines.
STAGE_ERROR, STAGE_CRASH, DVC_LINE = "Error: ", "Traceback (most recent", ("ERROR: ", "WARNING: ")
_running: set[subprocess.Popen[str]] = set()


def stale_stages(workspace: Workspace) -> set[str]:
    """Those of flows/dvc.yaml whose inputs or outputs are not as DVC recorded them."""
    mend_locks(workspace.root)
    command = [*DVC, "status", "--json", str(workspace.inner_dvc)]
    done = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True)
    if done.returncode:
        raise TransientError(f"dvc status failed: {done.stderr.strip()}")
    return {name.rpartition(":")[2] for name in json.loads(done.stdout)}


def reproduce(
    workspace: Workspace,
    file: Path,
    stage: str,
    show: Callable[[str], None],
    *,
    alone: bool = True,
    half: bool = False,
) -> None:
    """`dvc repro FILE:STAGE`, without earlier stages if `alone`, on `half` the cores or all."""
    mend_locks(workspace.root)
    target = f"{file.relative_to(workspace.root)}:{stage}"
    last_words: list[str] = []
    from_dvc: list[str] = []
    with subprocess.Popen(
        [*DVC, "repro", *(["--single-item"] if alone else []), target],
        cwd=workspace.root,
        env=_environment(half),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    ) as process:
        _running.add(process)
        try:
            for line in process.stderr or ():
                if line.startswith(DVC_LINE):
                    from_dvc.append(line)
                elif last_words or line.startswith((STAGE_ERROR, STAGE_CRASH)):
                    last_words.append(line)
                elif line.strip():
                    show(line.rstrip("\n"))
            process.wait()
        finally:
            process.terminate()
            _running.discard(process)
    if process.returncode:
        raise _error("".join(last_words).strip(), "".join(from_dvc).strip())


def stop_stages() -> None:
    """Each stage's watchdog ends it once its `dvc` is gone."""
    for process in list(_running):
        process.terminate()


def _error(last_words: str, from_dvc: str) -> Exception:
    found = re.search(r"exited with (-?\d+)", from_dvc)
    code = int(found[1]) if found else None
    # A crash may have been logged and survived, before the error that ended the stage.
    _, said, message = f"\n{last_words}".partition(f"\n{STAGE_ERROR}")
    if said:
        return ReidError(message) if code == USER_ERROR_EXIT else TransientError(message)
    if code in (-signal.SIGKILL, 128 + signal.SIGKILL):
        return TransientError(KILLED)
    if last_words:
        return RuntimeError(last_words)
    return TransientError(f"DVC {from_dvc.removeprefix('ERROR: ') or 'was stopped'}")


def _environment(half: bool) -> dict[str, str]:
    """The number of threads does not depend on what else runs, since it affects rounding."""
    # Idle threads must sleep, not spin, or two branches slow each other far beyond their share.
    defaults = {"OMP_WAIT_POLICY": "PASSIVE", "OPENBLAS_THREAD_TIMEOUT": "4"}
    threads = usable_cores()
    if half and "OMP_NUM_THREADS" not in os.environ:
        threads = max(threads // 2, 1)
    if threads != os.cpu_count():  # With the whole machine, each library knows best.
        defaults |= dict.fromkeys(THREAD_VARIABLES, str(threads))
    # DVC looks for `reid` on the PATH, also where this environment was never activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return defaults | dict(os.environ) | numba_limit(threads) | {"PATH": path}
