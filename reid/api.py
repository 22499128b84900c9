"""The public Python interface. Each function does what the command of the same name does.

A `model` is "lomo", a model folder or an MLflow URI. Mistakes raise `ReidError`.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from reid.data.images import open_image, read_file
from reid.embedding import Model, embed_all
from reid.errors import ReidError
from reid.model_card import TrainedOn
from reid.results import scores_of
from reid.retrieval import scores
from reid.retrieval.features import FeatureTable
from reid.retrieval.gallery import (
    embed_rows,
    extended,
    read_gallery,
    require_same_model,
    with_subsets,
)
from reid.retrieval.neighbours import nearest
from reid.retrieval.search import Answer, Hit, answers
from reid.retrieval.threshold import Threshold
from reid.storage import atomic, digest_of
from reid.tables import read_header
from reid.tasks.registry import CHAMPION, model_folder, pinned

__all__ = [
    "Answer", "FeatureTable", "Hit", "Model", "ReidError",
    "embed", "evaluate", "export", "load_model", "reembed", "search",
]  # fmt: skip
LOMO = "lomo"
Place = str | Path


def load_model(model: Place = CHAMPION, device: str = "auto") -> Model:
    """A model whose `embed` takes encoded image files and returns a row for each."""
    return _load(model, device)[0]


def embed(
    source: Place, output: Place, model: Place | None = None, *, extend: bool = False,
    device: str = "auto",
) -> FeatureTable:  # fmt: skip
    """Write the feature table of a source. With `extend`, add to `output` with its own model."""
    from reid.data.browsing import browse

    output = Path(output)
    if output.exists() and "model" not in read_header(output):
        raise ReidError(f"{output} is not a feature table of ours, so it is not overwritten.")
    gallery = read_gallery(output) if extend and output.exists() else None
    opened, uri, seen = _load(model or (gallery.model["uri"] if gallery else CHAMPION), device)
    cache = output.parent / ".reid" / "embedded" / digest_of(str(source))[:16]
    rows, protocol = browse(str(source), cache, set(gallery.rows.digest) if gallery else ())
    rows = with_subsets(rows, seen, protocol.dataset)
    table = extended(gallery, rows, opened) if gallery else embed_rows(rows, protocol, opened, uri)
    table.write(output)
    return table


def reembed(gallery: Place, model: Place | None = None, *, device: str = "auto") -> FeatureTable:
    """Embed a gallery's files again with another model, by default the champion."""
    old = read_gallery(Path(gallery))
    opened, uri, seen = _load(model or CHAMPION, device)
    rows = with_subsets(old.rows, seen, old.protocol.dataset)
    table = embed_rows(rows, old.protocol, opened, uri)
    table.write(Path(gallery))
    return table


def evaluate(table: Place | FeatureTable, *, rerank: bool = False) -> dict[str, Any]:
    """The scores in percent, their `intervals`, and the `queries` scored and `skipped`."""
    features = table if isinstance(table, FeatureTable) else FeatureTable.read(Path(table))
    return {**scores_of([scores.evaluate(features, rerank)]), "rule": features.protocol.rule}


def search(
    images: Sequence[Place], gallery: Place, *, top: int = 10, sheet: Place | None = None,
    model: Place | None = None, approximate: bool = False, device: str = "auto",
) -> list[Answer]:  # fmt: skip
    """Rank the gallery for each image, with the model that embedded the gallery."""
    files = [_query_file(Path(image)) for image in images]
    if sheet and Path(sheet).suffix.lower() != ".png":
        raise ReidError(f"The contact sheet {sheet} needs a name that ends in .png.")
    table = read_gallery(Path(gallery))
    table = table.take((table.rows.subset != "query").to_numpy())
    opened = load_model(model or table.model["uri"], device)
    require_same_model(table, opened)
    queries = embed_all(opened.embed, [(list(range(len(files))), files)], len(files))
    if approximate:
        from reid.retrieval.approximate import approximate_nearest

        found = approximate_nearest(queries, table.embeddings, top, Path(gallery))
    else:
        found, _, _ = nearest(queries, table.embeddings, top)
    threshold = Threshold(**opened.card.threshold) if opened.card.threshold else None
    results = answers([str(image) for image in images], queries, table, found, threshold)
    if sheet:
        from reid.report.contact_sheet import contact_sheet

        with atomic(Path(sheet)) as partial:
            contact_sheet(results).save(partial)
    return results


def export(model: Place, output: Place) -> float:
    """Write a network as ONNX, and return its relative error against PyTorch."""
    from reid.deep.export import export_onnx

    with model_folder(str(model)) as folder:
        return export_onnx(folder, Path(output))


def _load(model: Place, device: str) -> tuple[Model, str, TrainedOn]:
    """The model, a name that will keep meaning it, and whom it has trained on."""
    if model == LOMO:
        from reid.classic.model import LomoModel
        from reid.classic.settings import LomoSettings

        return LomoModel(LomoSettings()), LOMO, TrainedOn()
    from reid.models import open_model

    with model_folder(uri := pinned(str(model))) as folder:
        return open_model(folder, device), uri, TrainedOn.read(folder)


def _query_file(path: Path) -> bytes:
    try:
        open_image(data := read_file(path))
    except ReidError as error:
        raise ReidError(f"{path} cannot be searched for: {error}.") from error
    return data
