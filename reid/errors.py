"""The errors that users see as a message, without a traceback."""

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
