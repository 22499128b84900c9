"""Embedding an image table so that a stop loses only minutes. On a CPU the whole can take hours."""

import logging
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
from safetensors import safe_open
from safetensors.numpy import save

from reid.arrays import Floats
from reid.data.image_table import ImageTable
from reid.models.deep.model import NetworkModel
from reid.models.embedding import Part, embed_in_parts, gather
from reid.storage.digests import digest_of
from reid.storage.files import atomic, sync

log = logging.getLogger(__name__)


def embed_resumably(
    model: NetworkModel, images: ImageTable, rows: pd.DataFrame, checkpoints: Path, minutes: float
) -> Floats:
    """New vectors are saved in the folder `checkpoints` every `minutes`.

    Only a call with the same model, arithmetic and images takes them up again.
    """
    if rows.empty:
        return model.embed([])
    work = [model.card.digest, model.device.type, str(model.dtype), list(rows.digest)]
    folder = checkpoints / digest_of(work)[:16]
    files, waiting = list(folder.glob("*.safetensors")), np.ones(len(rows), bool)
    for file in files:
        waiting[_read(file, "positions")] = False
    left = np.flatnonzero(waiting)
    if files:
        log.info("resuming after %d of %d images", len(rows) - len(left), len(rows))

    saved = ((_read(file, "positions"), _read(file, "vectors")) for file in files)
    parts = embed_in_parts(model.embed, images.read(rows.iloc[left]), len(left))
    fresh = ((left[positions], vectors) for positions, vectors in parts)
    return gather(chain(saved, _saving(fresh, folder, minutes)), len(rows))


def _saving(parts: Iterator[Part], folder: Path, minutes: float) -> Iterator[Part]:
    unsaved, last_saved = list[Part](), time.monotonic()
    for part in parts:
        unsaved.append(part)
        if time.monotonic() - last_saved >= 60 * minutes:
            positions, vectors = map(np.concatenate, zip(*unsaved, strict=True))
            with atomic(folder / f"{positions[0]}.safetensors") as partial:
                partial.write_bytes(save({"positions": positions, "vectors": vectors}))
                sync(partial)
            unsaved, last_saved = [], time.monotonic()
        yield part


def _read(file: Path, name: str) -> np.ndarray:
    with safe_open(file, "np") as tensors:
        return np.asarray(tensors.get_tensor(name))
