"""Approximate nearest neighbours through FAISS, for galleries too large to scan each time."""

import glob
from pathlib import Path
from typing import Any

from reid.arrays import Floats
from reid.errors import require_extra
from reid.storage.files import atomic
from reid.storage.permissions import closed_bits, restrict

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


def stored_index(gallery: Floats, file: Path) -> Any:
    """The index is kept beside the gallery's `file`, and is built again when that changes."""
    require_extra("faiss", "faiss")
    import faiss

    stat = file.stat()
    path = file.with_name(f"{file.name}.{stat.st_size}-{stat.st_mtime_ns}-pq.faiss")
    if not path.exists():
        remove_index(file)
        with atomic(path) as partial:
            faiss.write_index(build_index(gallery), str(partial))
            restrict([partial], closed_bits([file]))
    index = faiss.read_index(str(path))
    # Somebody may have been forgotten since the file was written.
    return index if index.ntotal == len(gallery) else build_index(gallery)


def remove_index(file: Path) -> None:
    for index in file.parent.glob(f"{glob.escape(file.name)}.*-*.faiss"):
        index.unlink()
