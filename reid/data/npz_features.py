"""Features that another program has saved with `numpy.savez`."""

import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from reid.arrays import Floats
from reid.errors import ReidError

# An array's name, without its side, as the usual toolkits spell it.
MEANINGS = {
    "embedding": r"f|feats?|features?|embeddings?",
    "person_id": r"pids?|ids?|labels?|person_?ids?",
    "camera_id": r"cams?|cam_?ids?|cameras?|camera_?ids?",
    "image_id": r"image_?ids?|paths?|img_?paths?|names?",
    "subset": r"subsets?|splits?",
}
SIDES = {"query": r"query_?|q_?", "gallery": r"gallery_?|g_?", "": ""}
WANTED = (
    "Save query_features, query_pids and query_camids, and the same for the gallery; or embedding, "
    "person_id, camera_id and subset."
)


def read_npz(path: Path) -> tuple[pd.DataFrame, Floats]:
    """The rows, with text in every column, and their vectors."""
    sides = _arrays(path)
    if sides.keys() not in ({""}, {"query", "gallery"}):
        raise ReidError(f"{path} does not hold both queries and a gallery. {WANTED}")
    rows, vectors = [], []
    for side, arrays in sides.items():
        if missing := {"embedding", "person_id", *([] if side else ["subset"])} - arrays.keys():
            raise ReidError(f"{path} has no {side} {min(missing)}. {WANTED}".replace("  ", " "))
        vectors.append(block := arrays.pop("embedding"))
        if block.ndim != 2 or block.dtype.kind not in "fiu" or not np.isfinite(block).all():
            raise ReidError(f"The features in {path} must be finite numbers, a row for each image.")
        if any(array.size != len(block) for array in arrays.values()):
            raise ReidError(f"In {path}, the labels and the features differ in number.")
        columns = {name: _text(array.ravel()) for name, array in arrays.items()}
        rows.append(pd.DataFrame({"subset": side} | columns, dtype="str"))
    if len({block.shape[1] for block in vectors}) > 1 or len({len(r.columns) for r in rows}) > 1:
        raise ReidError(f"In {path}, the queries and the gallery differ in their arrays. {WANTED}")
    whole = np.concatenate(vectors)
    return pd.concat(rows, ignore_index=True), whole.astype(np.result_type(whole, np.float32))


def _arrays(path: Path) -> dict[str, dict[str, Any]]:
    """By their side, and then by our names."""
    try:
        with np.load(path, allow_pickle=False) as file:
            stored = dict(file)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise ReidError(f"{path} is no .npz file of plain arrays: {error}") from error
    sides: dict[str, dict[str, Any]] = {}
    for name, array in stored.items():
        fitting = [
            (side, meaning)
            for side, prefix in SIDES.items()
            for meaning, pattern in MEANINGS.items()
            if re.fullmatch(f"(?:{prefix})(?:{pattern})", name.lower())
        ]
        if not fitting or fitting[0][1] in sides.get(fitting[0][0], {}):
            raise ReidError(f"{path} has an array {name}, whose meaning is not clear. {WANTED}")
        side, meaning = fitting[0]
        sides.setdefault(side, {})[meaning] = array
    return sides


def _text(values: Any) -> Any:
    """Ids that were saved as floats, such as 7.0, are whole numbers."""
    whole = values.dtype.kind == "f" and (values % 1 == 0).all()
    return (values.astype(np.int64) if whole else values).astype(str)
