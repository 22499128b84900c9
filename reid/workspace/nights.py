"""The list of a workspace's latest nights, which `reid status` shows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime

from filelock import FileLock, Timeout

from reid.storage.files import read_json, write_json
from reid.workspace.paths import Workspace

KEPT = 100
RUNNING = "Running"


@dataclass(frozen=True)
class Night:
    time: str
    outcome: str
    message: str


def nights_of(workspace: Workspace) -> list[Night]:
    """One that never wrote its end, and whose process is gone, was cancelled or killed."""
    with suppress(Timeout), _lock(workspace).acquire(timeout=0):
        return _read(workspace, running=False)
    return _read(workspace, running=True)


@contextmanager
def listed_night(workspace: Workspace) -> Iterator[Callable[[str, str], None]]:
    """Lists a night as running. It yields the function to call with its outcome and message."""
    with _lock(workspace):
        earlier = _read(workspace, running=False)

        def note(outcome: str, message: str) -> None:
            night = Night(datetime.now(UTC).isoformat(timespec="seconds"), outcome, message)
            with suppress(OSError):  # A night that failed on a full disk must still give its cause.
                nights = list(map(asdict, [*earlier, night][-KEPT:]))
                write_json(workspace.shared("nights.json"), nights)

        note(RUNNING, "This night is running.")
        yield note


def _read(workspace: Workspace, running: bool) -> list[Night]:
    file = workspace.shared("nights.json")
    nights = [Night(**fields) for fields in read_json(file)] if file.exists() else []
    if nights and nights[-1].outcome == RUNNING and not running:
        message = "Cancelled: this night was stopped before its end."
        nights[-1] = replace(nights[-1], outcome="Cancelled", message=message)
    return nights


def _lock(workspace: Workspace) -> FileLock:
    return FileLock(workspace.shared("night.lock"))
