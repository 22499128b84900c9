"""Keeping a training step's memory for the next step."""

import ctypes
import sys

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """Otherwise glibc frees each step's activations, and the next step faults them in again.

    It holds for the whole process, so only one that exists to run a network may call it.
    """
    if sys.platform == "linux":
        ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
