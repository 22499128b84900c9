"""The public Python interface. Each function does what the command of the same name does.

A `model` is "lomo", a model folder or an MLflow URI. Mistakes raise `ReidError`.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from reid.data.images import open_image, read_file
from reid.embedding import Model, embed_all
from reid.errors import ReidError
from reid.permissions import PRIVATE, closed_bits, restrict
from reid.results import scores_of
from reid.retrieval import gallery as galleries
from reid.retrieval import scores
from reid.retrieval.features import FeatureTable
from reid.retrieval.neighbours import nearest
from reid.retrieval.search import Answer, Hit, answers
from reid.retrieval.threshold import FALSE_MATCH_RATE
from reid.storage import atomic, digest_of
from reid.tables import read_header
from reid.tasks.registry import CHAMPION, model_folder, note_gallery, pinned, warn_if_rolled_back
from reid.trained_on import TrainedOn, absolute_source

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
    force: bool = False, layout: str | None = None, device: str = "auto",
) -> FeatureTable:  # fmt: skip
    """Write the feature table of a source. With `extend`, add to `output` with its own model.

    A gallery at `output` that holds other images is replaced only with `force`.
    """
    from reid.data.browsing import browse

    output, source = Path(output), absolute_source(str(source))
    if output.exists() and "model" not in read_header(output):
        raise ReidError(f"{output} is not a feature table of ours, so it is not overwritten.")
    old = galleries.read_gallery(output) if extend and output.exists() else None
    opened, uri, seen = _load(model or (old.model["uri"] if old else CHAMPION), device)
    layouts = old.notes.get("layouts", {}) if old else {}
    # Part of a folder is read with the rest of it, since the layout starts at the top.
    source = next((known for known in layouts if source.startswith(f"{known}/")), source)
    usual = next((text for text in layouts.values() if text and "{person" in text), None)
    cache = output.absolute().parent / ".reid" / "embedded" / digest_of(source)[:16]
    known = set(old.rows.digest) if old else ()
    try:
        found = browse(source, cache, known, layout or layouts.get(source), usual)
    finally:
        restrict([cache], PRIVATE)
    given = found.rows.subset.fillna("gallery")
    rows = found.rows.assign(source=source, given_subset=given)
    if old:
        table = galleries.extended(old, rows, source, opened)
    else:
        if output.exists() and not force:
            galleries.require_no_loss(output, rows)
        table = galleries.embed_rows(rows, found.protocol, opened, uri)
    return _save(table, seen, layouts | {source: found.layout}, output)


def reembed(gallery: Place, model: Place | None = None, *, device: str = "auto") -> FeatureTable:
    """Embed a gallery's files again with another model, by default the champion."""
    old = galleries.read_gallery(Path(gallery))
    opened, uri, seen = _load(model or CHAMPION, device)
    table = galleries.embed_rows(old.rows, old.protocol, opened, uri)
    return _save(table, seen, old.notes.get("layouts", {}), Path(gallery))


def evaluate(table: Place | FeatureTable, *, rerank: bool = False) -> dict[str, Any]:
    """The scores in percent, their `intervals`, and the `queries` scored and `skipped`.

    `left_out` counts the queries whose people the model has trained on, and `unused` the rows of
    each subset that play no part.
    """
    features = table if isinstance(table, FeatureTable) else FeatureTable.read(Path(table))
    return {
        **scores_of([scores.evaluate(features, rerank)]),
        "rule": features.protocol.rule,
        "left_out": galleries.queries_left_out(galleries.upgraded(features).rows),
        "unused": scores.unused_rows(features),
    }


def search(
    images: Sequence[Place], gallery: Place, *, top: int = 10, sheet: Place | None = None,
    model: Place | None = None, approximate: bool = False,
    false_match_rate: float = FALSE_MATCH_RATE, device: str = "auto",
) -> list[Answer]:  # fmt: skip
    """Rank the gallery for each image, with the model that embedded the gallery."""
    files = [_query_file(Path(image)) for image in images]
    if sheet and Path(sheet).suffix.lower() != ".png":
        raise ReidError(f"The contact sheet {sheet} needs a name that ends in .png.")
    if not 0 < false_match_rate < 1:
        raise ReidError("The false-match rate is a share between 0 and 1, such as 0.05.")
    whole = galleries.read_gallery(Path(gallery))
    table = galleries.searchable(whole)
    opened = load_model(model or table.model["uri"], device)
    galleries.require_same_model(table, opened)
    if model is None:
        warn_if_rolled_back(table.model["uri"])
    queries = embed_all(opened.embed, [(list(range(len(files))), files)], len(files))
    if approximate:
        from reid.retrieval.approximate import approximate_nearest

        found = approximate_nearest(queries, table.embeddings, top, Path(gallery))
    else:
        found, _, _ = nearest(queries, table.embeddings, top)
    threshold = galleries.calibration_of(whole).threshold(false_match_rate)
    names = [str(image) for image in images]
    results = answers(names, queries, table, found, threshold, false_match_rate)
    if sheet:
        from reid.report.contact_sheet import contact_sheet

        shown = [*names, *(hit.path for answer in results for hit in answer.hits)]
        with atomic(Path(sheet)) as partial:
            contact_sheet(results).save(partial)
            restrict([partial], closed_bits(map(Path, shown)))
    return results


def export(model: Place, output: Place) -> float:
    """Write a network as ONNX, and return its relative error against PyTorch."""
    from reid.deep.export import export_onnx

    with model_folder(str(model)) as folder:
        return export_onnx(folder, Path(output))


def _save(
    table: FeatureTable, seen: TrainedOn, layouts: dict[str, str | None], path: Path
) -> FeatureTable:
    rows = galleries.with_subsets(table.rows, seen, table.protocol.dataset)
    table = galleries.write_gallery(replace(table, rows=rows), layouts, path)
    note_gallery(path)
    return table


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
