"""Running DVC as a child process, and leaving no process behind."""

import os
import re
import subprocess
import sys
import sysconfig
import uuid
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from reid.errors import MEMORY_ADVICE, USER_ERROR_EXIT
from reid.flows import guardian


@dataclass(frozen=True)
class Failure:
    """`lasting`: a mistake in the data or the settings, which a second try would meet again."""

    cause: str
    lasting: bool


def dvc_command(*arguments: str) -> list[str]:
    return [sys.executable, "-m", "dvc", "--wait-for-lock", *arguments]


def run_dvc(
    *arguments: str,
    show: Callable[[str], None],
    folder: Path = Path(),
    variables: Mapping[str, str] | None = None,
) -> Failure | None:
    """Run DVC, passing the lines that its stages log to `show`."""
    search = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
    environment = {**os.environ, "PATH": search, **(variables or {})}
    tail: deque[str] = deque(maxlen=200)
    with subprocess.Popen(
        dvc_command(*arguments), cwd=folder, env=environment, stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace",
    ) as process:  # fmt: skip
        for line in process.stderr or ():
            tail.append(line.rstrip())
            if line.strip() and not line.startswith("ERROR: failed to reproduce"):
                show(line.rstrip())
    if process.returncode == 0:
        return None
    text = "\n".join(tail)
    if re.search(r"exited with (-9|137)$", text, re.MULTILINE):
        return Failure(f"It was killed, perhaps for want of memory. {MEMORY_ADVICE}", False)
    messages = re.findall(r"^Error: (.*?)(?=^ERROR: |^Error: |\Z)", text, re.DOTALL | re.MULTILINE)
    cause = messages[-1] if messages else "\n".join(list(tail)[-3:])
    return Failure(cause.strip(), bool(re.search(rf"exited with {USER_ERROR_EXIT}$", text, re.M)))


def guard_family(watch_dvc: bool) -> None:
    """Have this process's descendants ended when it ends, and itself when its `dvc` does."""
    me, token = psutil.Process(), uuid.uuid4().hex
    watched = [me]
    if watch_dvc:  # DVC starts a stage through a shell, which may or may not stay in between.
        watched += [
            p for p in me.parents()[:2] if any(Path(w).stem == "dvc" for w in p.cmdline()[:3])
        ][:1]
    quiet = subprocess.DEVNULL
    command = [sys.executable, "-P", guardian.__file__, token, *(str(p.pid) for p in watched)]
    # The guardian is no member of any family, so that an outer one cannot end it first.
    outside = {name: value for name, value in os.environ.items() if name != guardian.VARIABLE}
    # In a session of its own, it survives a signal to the whole group.
    subprocess.Popen(
        command, stdin=quiet, stdout=quiet, stderr=quiet, env=outside, start_new_session=True
    )
    os.environ[guardian.VARIABLE] = f"{os.environ.get(guardian.VARIABLE, '')} {token}"
