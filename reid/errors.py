"""The errors that users see as a message, without a traceback."""

import errno
import shutil
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from importlib.util import find_spec

USER_ERROR_EXIT = 2
TRANSIENT_ERROR_EXIT = 75
FULL_BYTES = 2**20
MEMORY_ADVICE = (
    "For the network, lower train.people_per_batch or network.height and network.width. "
    "For the baseline, lower lomo.sample or sltrl.probes."
)


class ReidError(ValueError):
    """A mistake that the user can mend. The message gives the cause and the remedy."""


class TransientError(ReidError):
    """A fault that may be gone on the next try, such as a broken download."""


def explain(error: Exception) -> ReidError | None:
    """The message for an error that is the user's or the machine's. A bug keeps its traceback."""
    text = str(error).lower()
    if isinstance(error, ReidError):
        return error
    if isinstance(error, MemoryError) or "out of memory" in text or "allocate memory" in text:
        return ReidError(f"Out of memory. {MEMORY_ADVICE}")
    # A database or a server on a full disk may fail with any error at all.
    full = "disk is full" in text or shutil.disk_usage(".").free < FULL_BYTES
    if full or getattr(error, "errno", None) == errno.ENOSPC:
        return TransientError(
            "The disk is full. Free some space and run again; finished work is kept."
        )
    if isinstance(error, OSError):
        return TransientError(str(error))
    return None


def suggestion(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    close = get_close_matches(name, list(choices), 1, cutoff)
    return f" Did you mean {close[0]}?" if close else ""


def require_choice(what: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        hint = suggestion(name, choices)
        raise ReidError(f"{what} cannot be {name}.{hint} The choices are: {', '.join(choices)}.")


def require_extra(extra: str, *modules: str) -> None:
    if not all(find_spec(module) for module in modules):
        raise ReidError(
            f'This needs the {extra} extra. In the checkout, run: pip install ".[{extra}]"'
        )
