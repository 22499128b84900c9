"""The public Python interface. docs/api.md has an example of everything here.

Each function does what the command of the same name does. A `model` is "lomo", a model folder, an
ONNX file or an MLflow URI. Mistakes raise `ReidError`.
"""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from PIL.Image import Image

from reid.data.features import FeatureTable
from reid.data.images import open_image, read_file
from reid.errors import ReidError
from reid.evaluation.shapes import Evaluation
from reid.models.embedding import Model
from reid.retention.watching import catch_up
from reid.search import building, gallery_files
from reid.search.answers import Answer, Hit, Visit
from reid.search.gallery import LoadedGallery
from reid.search.options import Query, SearchOptions, Track
from reid.search.own_gallery import own_gallery, pictures_of
from reid.settings.dataset import known_zone
from reid.storage.permissions import closed_bits
from reid.tracking.store import Store
from reid.tracking.uris import CHAMPION, model_folder, named_model
from reid.workspace.paths import Workspace

if TYPE_CHECKING:
    from reid.search.links import Links

__all__ = [
    "Answer",
    "FeatureTable",
    "Gallery",
    "Hit",
    "Model",
    "ReidError",
    "Track",
    "Visit",
    "embed",
    "evaluate",
    "explain",
    "export",
    "fit",
    "link",
    "load_model",
    "reembed",
    "search",
]
Place = str | Path
MOST_EXPLAINED = 64


class Gallery(LoadedGallery):
    """A gallery file and the model that embedded it, loaded once for many searches.

    Without a `path` it is the workspace's own. `model` says where the gallery's model is, if it has
    moved. `approximate` searches through FAISS. `timezone` replaces the gallery's own, for `since`
    and `until`.
    """

    def __init__(
        self,
        path: Place | None = None,
        *,
        model: Place | None = None,
        approximate: bool = False,
        timezone: str | None = None,
        device: str = "auto",
    ) -> None:
        workspace, index = Workspace.here(), None
        catch_up(workspace)
        self.path = own_gallery(workspace, device) if path is None else Path(path)
        table = gallery_files.open_gallery(workspace, self.path)
        opened = gallery_files.model_of(workspace, self.path, table, _name(model), device)
        if approximate:
            from reid.search.index import stored_index

            index = stored_index(building.searchable(table).embeddings, self.path)
        super().__init__(table, opened, index, pictures_of(table, self.path))
        self.timezone = known_zone(timezone or self.timezone)


def load_model(model: Place = CHAMPION, device: str = "auto") -> Model:
    """A model whose `embed` takes a list of images and returns a row for each."""
    with named_model(Store(Workspace.here()), str(model), device) as named:
        return named.model


def embed(
    source: Place,
    output: Place,
    model: Place | None = None,
    *,
    extend: bool = False,
    force: bool = False,
    layout: str | None = None,
    keep_days: float | None = None,
    timezone: str | None = None,
    device: str = "auto",
) -> FeatureTable:
    """Write the feature table of a source. With `extend`, add to `output` with its own model.

    A gallery at `output` that holds other images is replaced only with `force`, and only then
    does it follow a source that has lost over a fifth of its images.
    """
    return gallery_files.embed_source(
        Workspace.here(),
        str(source),
        Path(output),
        _name(model),
        extend=extend,
        force=force,
        layout=layout,
        keep_days=keep_days,
        timezone=timezone,
        device=device,
    )


def reembed(gallery: Place, model: Place | None = None, *, device: str = "auto") -> FeatureTable:
    """Embed a gallery's files again with another model, by default the champion."""
    return gallery_files.reembed_gallery(
        Workspace.here(), Path(gallery), str(model or CHAMPION), device
    )


def evaluate(table: Place | FeatureTable, *, rerank: bool = False) -> Evaluation:
    """The scores in percent, their `intervals`, and the `queries` scored and `skipped`.

    `left_out` counts the queries whose people the model has trained on, and `unused` the rows of
    each subset that play no part. `departure` says how a benchmark's table is not its protocol.
    """
    from reid.evaluation import official, results, scores

    features = table if isinstance(table, FeatureTable) else FeatureTable.read(Path(table))
    return {
        **results.scores_of([scores.evaluate(features, rerank)]),
        "rule": features.protocol.rule,
        "departure": official.departure(features),
        "left_out": building.queries_left_out(building.upgraded(features).rows),
        "unused": scores.unused_rows(features),
    }


def search(
    images: Sequence[Place | Track],
    gallery: Place | None = None,
    *,
    together: bool = False,
    sheet: Place | None = None,
    export: Place | None = None,
    model: Place | None = None,
    approximate: bool = False,
    timezone: str | None = None,
    device: str = "auto",
    **options: Any,
) -> list[Answer]:
    """Open the gallery and search it for each image; or once, for the images `together`.

    `options` are those of `Gallery.search`. `export` is a CSV or an HTML file to write.
    """
    from reid.report.search_export import format_of, save_export

    SearchOptions(**options)
    files = [Path(image) for image in images if not isinstance(image, Track)]
    for file in files:
        _opened(file)
    if sheet and Path(sheet).suffix.lower() != ".png":
        raise ReidError(f"The contact sheet {sheet} needs a name that ends in .png.")
    if export:
        format_of(Path(export))
    opened = Gallery(
        gallery, model=model, approximate=approximate, timezone=timezone, device=device
    )
    queries: list[Query] = [files] if together and files else list(files)
    queries += [track for track in images if isinstance(track, Track)]
    answers = [opened.search(query, **options) for query in queries]
    if sheet and answers:
        from reid.report.contact_sheet import save_contact_sheet

        save_contact_sheet(answers, Path(sheet))
    if export:
        save_export(answers, Path(export))
    return answers


def link(
    gallery: Place | None = None, output: Place | None = None, *, device: str = "auto"
) -> "Links":
    """Give each track of a gallery a person across cameras: by default, the workspace's own.

    Returns its `rows` with a column `group`, which `output` gets too, and the links' `quality`.
    """
    from reid.search.links import link_gallery, require_links_file, write_links

    workspace = Workspace.here()
    catch_up(workspace)
    if output:
        require_links_file(Path(output))
    path = own_gallery(workspace, device) if gallery is None else Path(gallery)
    links = link_gallery(workspace, path)
    if output:
        write_links(links.rows, Path(output), path)
    return links


def export(
    model: Place, output: Place, *, input: Literal["uint8", "float"] = "uint8", int8: bool = False
) -> float:
    """Write a network as ONNX, and return its relative error against PyTorch before any `int8`.

    With `int8`, the current folder must be a workspace, whose images calibrate and check it.
    """
    from reid.models.deep.export import export_onnx

    workspace = Workspace.here()
    with model_folder(Store(workspace), str(model)) as folder:
        if not int8:
            return export_onnx(folder, Path(output), input)
        from reid.data.image_table import ImageTable
        from reid.data.splits import Split
        from reid.models.quantising import quantise

        data = workspace.with_newest_data()
        with tempfile.TemporaryDirectory() as scratch:
            error = export_onnx(folder, plain := Path(scratch, "float.onnx"), input)
            quantise(plain, Path(output), Split.read(data.splits), ImageTable(data.images).read)
        return error


def explain(model: Place, images: Sequence[Place], output: Place) -> None:
    """Draw where each branch of a network looks in each image, as PNG or PDF."""
    from reid.models.deep.activation_maps import activation_maps
    from reid.models.deep.model import load_network
    from reid.report.plots import maps_figure, save_figure

    if not 0 < len(images) <= MOST_EXPLAINED:
        raise ReidError(f"Name from 1 to {MOST_EXPLAINED} images.")
    if Path(output).suffix.lower() not in (".png", ".pdf"):
        raise ReidError(f"{output} needs a name that ends in .png or .pdf.")
    pictures = [_opened(Path(image)) for image in images]
    with model_folder(Store(Workspace.here()), str(model)) as folder:
        maps = activation_maps(load_network(folder), pictures)
    save_figure(maps_figure(pictures, maps), Path(output), closed_bits(images))


def fit(source: Place, output: Place, settings: Mapping[str, Any] | None = None) -> Model:
    """Train a network on a source's training people, with no workspace, and save it at `output`.

    `settings` are named as in params.yaml, such as {"train.epochs": 5}.
    """
    from reid.settings.loading import flatten
    from reid.training.from_source import fit_source

    changes = {"dataset.name": "custom", "dataset.source": str(source), **flatten(settings or {})}
    fit_source(changes, Path(output))
    return load_model(output)


def _name(model: Place | None) -> str | None:
    return None if model is None else str(model)


def _opened(path: Path) -> Image:
    try:
        return open_image(read_file(path))
    except ReidError as error:
        raise ReidError(f"{path} cannot be used: {error}.") from error
