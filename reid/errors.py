"""The errors that users see as a message, without a traceback."""

import errno
import shutil

USER_ERROR_EXIT = 2
PASSING_ERROR_EXIT = 75
FULL_BYTES = 2**20
MEMORY_ADVICE = (
    "For the network, lower train.people_per_batch or network.height and network.width. "
    "For the baseline, lower lomo.sample or sltrl.probes."
)


class ReidError(Exception):
    """A mistake that the user can mend. The message gives the cause and the remedy."""


class PassingError(ReidError):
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
        return PassingError(
            "The disk is full. Free some space and run again; finished work is kept."
        )
    if isinstance(error, OSError):
        return PassingError(str(error))
    return None
