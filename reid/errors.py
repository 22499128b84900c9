"""The errors that users see as a message, without a traceback."""

import errno

USER_ERROR_EXIT = 2
PASSING_ERROR_EXIT = 75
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
    if getattr(error, "errno", None) == errno.ENOSPC or "disk is full" in text:
        return PassingError(
            "The disk is full. Free some space and run again; finished work is kept."
        )
    if isinstance(error, OSError):
        return PassingError(str(error))
    return None
