"""Timing a contender in a process of its own, and setting it beside another."""

import re
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any


@dataclass(frozen=True)
class Measured:
    """`memory` is the peak, in bytes, of the largest process."""

    seconds: float
    memory: int
    answer: Any

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.memory / 1e9:.2f} GB"


@dataclass(frozen=True)
class Contest:
    """`agreement` says in words how the answers were compared, and what came out."""

    work: str
    peer: str
    ours: Measured
    theirs: Measured
    agree: bool
    agreement: str

    def __str__(self) -> str:
        speed, memory = (
            self.theirs.seconds / self.ours.seconds,
            self.ours.memory / self.theirs.memory,
        )
        return (
            f"{self.work}\n  reidflow: {self.ours}\n  {self.peer}: {self.theirs}\n"
            f"  {speed:.2f}× as fast ({1 / speed:.2f}× the time), in {memory:.2f}× the memory\n"
            f"  The answers {'agree' if self.agree else 'DIFFER'}: {self.agreement}"
        )


def isolated[T](function: Callable[..., T], *arguments: Any) -> T:
    """Call it in a new process, so that imports, thread pools and peak memory are its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed[T](
    work: Callable[[], T], repeats: int = 1, answer: Callable[[T], Any] = lambda result: result
) -> Measured:
    """The median time. `answer` turns the result into what is compared, and is not measured."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return Measured(median(seconds), peak_memory(), answer(result))


def peak_memory() -> int:
    # getrusage would give a new process the peak of the one that started it.
    [own] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * max(int(own), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def same_scores(ours: Measured, theirs: Measured, tolerance: float) -> tuple[bool, str]:
    pairs = {name: (ours.answer[name], value) for name, value in theirs.answer.items()}
    words = ", ".join(f"{name} {a:.3f} and {b:.3f}" for name, (a, b) in pairs.items())
    return all(abs(a - b) <= tolerance for a, b in pairs.values()), words
