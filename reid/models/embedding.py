"""What every model can do, and running one over many images."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import batched
from typing import Protocol

import numpy as np

from reid.arrays import Floats, Ints
from reid.data.images import Files, Picture
from reid.models.card import ModelCard
from reid.progress import Progress

CHUNK = 256
# Some rows of a result: their positions and their vectors.
Part = tuple[Ints, Floats]


class Model(Protocol):
    card: ModelCard

    def embed(self, items: Sequence[Picture]) -> Floats:
        """A float32 row for each image. Rows are compared by Euclidean distance.

        An image is encoded bytes, a path, a Pillow image, or an RGB array (height, width, 3).
        """


def embed_all(
    embed: Callable[[Sequence[bytes]], Floats], files: Files, count: int, label: str = "embedding"
) -> Floats:
    """Embed `count` files that arrive in any order, each with its row in the result."""
    if not count:
        return embed([])
    return gather(embed_in_parts(embed, files, count, label), count)


def embed_in_parts(
    embed: Callable[[Sequence[bytes]], Floats], files: Files, count: int, label: str = "embedding"
) -> Iterator[Part]:
    progress = Progress(label, count)
    for positions, data in in_chunks(files):
        yield np.array(positions), embed(data)
        progress.advance(len(data))


def gather(parts: Iterable[Part], count: int) -> Floats:
    out = np.empty((count, 0), np.float32)
    for positions, vectors in parts:
        if not out.size:
            out = np.empty((count, vectors.shape[1]), np.float32)
        out[positions] = vectors
    return out


def in_chunks(files: Files) -> Iterator[tuple[list[int], list[bytes]]]:
    pairs = (pair for positions, data in files for pair in zip(positions, data, strict=True))
    for chunk in batched(pairs, CHUNK):
        yield [position for position, _ in chunk], [file for _, file in chunk]
