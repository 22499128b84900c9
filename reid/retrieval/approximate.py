"""Approximate nearest neighbours through FAISS, for galleries too large to scan each time."""

import glob
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from reid.arrays import Floats, Ints
from reid.errors import ReidError
from reid.storage import atomic

PROBED_LISTS = 32


def build_index(gallery: Floats) -> Any:
    """An inverted file of √N lists, of which a search visits PROBED_LISTS."""
    import faiss

    index: Any = faiss.index_factory(gallery.shape[1], f"IVF{int(len(gallery) ** 0.5)},SQfp16")
    index.cp.max_points_per_centroid, index.cp.min_points_per_centroid = 64, 1
    index.train(gallery)
    index.add(gallery)
    index.nprobe = PROBED_LISTS
    return index


def approximate_nearest(queries: Floats, gallery: Floats, k: int, file: Path) -> Ints:
    """The index is kept beside the gallery's `file`, and is built again when that changes."""
    if not find_spec("faiss"):
        raise ReidError('This needs the faiss extra. In the checkout, run: pip install ".[faiss]"')
    import faiss

    stat = file.stat()
    path = file.with_name(f"{file.name}.{stat.st_size}-{stat.st_mtime_ns}.faiss")
    if not path.exists():
        for old in file.parent.glob(f"{glob.escape(file.name)}.*-*.faiss"):
            old.unlink()
        with atomic(path) as partial:
            faiss.write_index(build_index(gallery), str(partial))
    return np.asarray(faiss.read_index(str(path)).search(queries, min(k, len(gallery)))[1])
