"""Approximate nearest neighbours through FAISS, for galleries too large to scan each time."""

import glob
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from reid.arrays import Floats, Ints
from reid.errors import ReidError
from reid.permissions import closed_bits, restrict
from reid.storage import atomic

SMALL, TRAINING_ROWS, CODED_WIDTH, SHORTLIST = 10_000, 20_000, 256, 50


def build_index(gallery: Floats) -> Any:
    """A search scans a code of at most 64 bytes for each vector, and then measures SHORTLIST times
    as many vectors as it returns. A SMALL gallery is measured whole.

    An inverted file would skip most of the gallery, but people form no large clusters, so it would
    skip their nearest neighbours too.
    """
    import faiss

    count, width = gallery.shape
    index: Any = faiss.IndexFlatL2(width)
    if count > SMALL and (pairs := min(width, CODED_WIDTH) // 2):
        index = faiss.index_factory(width, f"PCAR{2 * pairs},PQ{pairs}x4fs,Refine(SQfp16)")
        index.k_factor = SHORTLIST
        index.train(gallery[:: max(count // TRAINING_ROWS, 1)])
    index.add(gallery)
    return index


def approximate_nearest(queries: Floats, gallery: Floats, k: int, file: Path) -> Ints:
    """The index is kept beside the gallery's `file`, and is built again when that changes."""
    if not find_spec("faiss"):
        raise ReidError('This needs the faiss extra. In the checkout, run: pip install ".[faiss]"')
    import faiss

    stat = file.stat()
    path = file.with_name(f"{file.name}.{stat.st_size}-{stat.st_mtime_ns}-pq.faiss")
    if not path.exists():
        for old in file.parent.glob(f"{glob.escape(file.name)}.*-*.faiss"):
            old.unlink()
        with atomic(path) as partial:
            faiss.write_index(build_index(gallery), str(partial))
            restrict([partial], closed_bits([file]))
    return np.asarray(faiss.read_index(str(path)).search(queries, min(k, len(gallery)))[1])
