"""`reid forget`: the workspace's stores, its galleries, its later runs, and its models."""

from pathlib import Path

import pandas as pd

from reid.data.decisions import Decision, append_decision, traces_of
from reid.data.features import FeatureTable
from reid.data.sources.archives import place_of
from reid.errors import ReidError
from reid.models.trained_on import FILE, TrainedOn
from reid.search.building import read_gallery, write_gallery
from reid.search.keeping import gallery_lock, source_cache
from reid.settings.loading import read_changes, resolve
from reid.tracking.store import Store
from reid.tracking.uris import model_folder, version_uri
from reid.workspace.forgetting import Traces, erase, erase_copies, rows_of, stored_rows
from reid.workspace.locking import workspace_lock
from reid.workspace.paths import Workspace


def forget_person(workspace: Workspace, person: str, more_galleries: list[Path]) -> str:
    """Returns what was done, and what is left to do, in words."""
    places = [place_of(s) for s in resolve(read_changes(workspace.params)).dataset.sources]
    paths = sorted({*workspace.galleries(), *(path.resolve() for path in more_galleries)})
    with workspace_lock(workspace):
        stored = stored_rows(workspace, person)
        in_galleries = {path: _theirs(read_gallery(path), person, stored, places) for path in paths}
        rows = pd.concat([stored, *in_galleries.values()], ignore_index=True)
        if rows.empty:
            raise ReidError(
                f"Neither the workspace nor its galleries hold a person {person}. Give an id as "
                "`reid check --json` lists it, or a track as CAMERA/TRACK."
            )
        sources = {s for found in in_galleries.values() for s in found.source if s}
        all_places = {*(places if len(stored) else []), *map(place_of, sources)}
        hashes = traces_of(rows, all_places).stack().dropna().unique()
        # First, so that if this is stopped midway, later runs keep them out all the same.
        append_decision(workspace.new_decisions, Decision("forget", traces=sorted(hashes)))
        traces = Traces(person, set(rows.digest), set(stored.image_id))
        models = _models_that_saw(workspace, traces)
        lines = [f"Removed {len(traces.digests)} images of {person}, and their vectors."]
        for path, found in in_galleries.items():
            if len(found):
                _remove_from_gallery(path, traces)
                lines.append(f"  {path}: {len(found)} rows")
        erase(workspace, traces)
    lines.append(
        "Later runs and galleries of this workspace leave them out. The source is not edited."
    )
    if models:
        lines.append("These models have trained on them, and cannot forget. Retrain, and delete:")
    else:
        lines.append("No model here has trained on them.")
    return "\n".join([*lines, *(f"  {name}" for name in models)])


def _theirs(
    gallery: FeatureTable, person: str, stored: pd.DataFrame, places: list[str]
) -> pd.DataFrame:
    """Another site may have given the same id to somebody else, so there only the images count."""
    rows = gallery.rows
    same_images = rows.digest.isin(stored.digest)
    ours = rows.source.map(lambda source: not source or place_of(source) in places).astype(bool)
    same_site = ours | rows.source.isin(rows.source[same_images]) | stored.empty
    return rows[same_images | (same_site & rows.index.isin(rows_of(rows, person).index))]


def _remove_from_gallery(path: Path, traces: Traces) -> None:
    with gallery_lock(path):
        gallery = read_gallery(path)
        write_gallery(gallery.take(~gallery.rows.digest.isin(traces.digests).to_numpy()), path)
    for source in set(gallery.rows.source):
        erase_copies(source_cache(path, source), traces)


def _models_that_saw(workspace: Workspace, traces: Traces) -> list[str]:
    def saw(folder: Path) -> bool:
        return any(traces.digests & seen.images for seen in TrainedOn.read(folder).sources)

    spaces = (workspace, workspace.night, workspace.study)
    folders = sorted(file.parent for space in spaces for file in space.model("").glob(f"*/{FILE}"))
    names = [str(folder.relative_to(workspace.root)) for folder in folders if saw(folder)]
    store = Store(workspace)
    if not store.exists:
        return names
    from reid.tracking.champions import Registry

    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    versions = {str(v.source): version_uri(v.version) for v in Registry(store).versions()}
    logged = [
        model.model_uri
        for model in store.client.search_logged_models(experiments, max_results=10_000)
    ]
    for uri in dict.fromkeys([*versions, *logged]):
        with model_folder(store, uri) as folder:
            if saw(folder):
                names.append(versions.get(uri, uri))
    return names
