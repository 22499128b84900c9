"""How near training and embedding come to the rate of a CPU's own matrix product.

PyTorch counts the operations in a network's products and convolutions. Counting is slow, so the
same work is done twice: once by the clock, and once by the counter.
"""

import tempfile
import timeit
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.utils.flop_counter import FlopCounterMode

from benchmarks.market import MARKET, market_examples
from reid.arrays import Ints
from reid.devices import choose_device, choose_precision
from reid.models.deep.model import NetworkModel
from reid.settings.loading import resolve
from reid.settings.recipes import Changes
from reid.settings.training import Training
from reid.training.fit import Examples, fit
from reid.training.loop import History

MATRIX_SIDE = 2048


@dataclass(frozen=True)
class Work:
    operations: int
    seconds: float

    @property
    def rate(self) -> float:
        """In GFLOP/s."""
        return self.operations / self.seconds / 1e9


def shares(market: Path, changes: Changes, people: int) -> Iterator[str]:
    changes = {**MARKET, **changes, "train.device": "cpu"}
    dtype = choose_precision(choose_device("cpu"), resolve(changes).train.precision)
    best = matrix_product(dtype).rate
    yield f"The matrix product, in {dtype}: {best:.0f} GFLOP/s"

    def line(name: str, work: Work) -> str:
        return f"{name}: {work.rate:.0f} GFLOP/s, {work.rate / best:.0%} of that"

    examples = market_examples(market, people)
    sizes = {"small": 0.999} if resolve(changes).train.small_share else {}
    with tempfile.TemporaryDirectory() as scratch:
        for size, share in (sizes | {"full": 0}).items():
            training = resolve(changes | {"train.epochs": 3, "train.small_share": share}).training
            yield line(f"Training at {size} size", epoch(examples, training, Path(scratch, size)))
        model = NetworkModel(Path(scratch, "full", "model"), "cpu", training.train.precision)
        yield line("Embedding", embedding(model, [p.read_bytes() for p in examples.rows.path]))


def matrix_product(dtype: torch.dtype) -> Work:
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE, dtype=dtype)
    return Work(2 * MATRIX_SIDE**3, min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=9)))


def epoch(examples: Examples, training: Training, folder: Path) -> Work:
    """Of three epochs, the first warms up, the second is timed and the third is counted."""
    counter = FlopCounterMode(display=False)
    with ExitStack() as counting:

        def count_the_last(history: History, groups: Ints) -> None:
            if len(history) == 2:
                counting.enter_context(counter)

        fitted = fit(examples, training, folder, after_epoch=count_the_last)
    fitted.save(folder / "model")
    return Work(counter.get_total_flops(), fitted.history[1]["seconds"])


def embedding(model: NetworkModel, files: list[bytes]) -> Work:
    with FlopCounterMode(display=False) as counter:
        model.embed(files)
    return Work(counter.get_total_flops(), timeit.timeit(lambda: model.embed(files), number=1))
