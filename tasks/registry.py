"""Models by name: folders, MLflow URIs, and the registered model with its champion."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from reid.errors import ReidError
from reid.storage import read_json, write_json
from reid.tasks import paths

log = logging.getLogger(__name__)
ROLLED_BACK = "reid.rolled_back"
NAME, ALIAS = "reid", "champion"
CHAMPION = f"models:/{NAME}@{ALIAS}"


def is_uri(model: str) -> bool:
    return model.startswith(("models:/", "runs:/"))


def pinned(model: str) -> str:
    """A name that means the same model from any folder, and after the next promotion."""
    if not is_uri(model):
        return str(Path(model).expanduser().resolve())
    with _mlflow_errors(model):
        from reid.tasks import store

        if alias := re.fullmatch(r"models:/([^/@]+)@(.+)", model):
            found = store.client().get_model_version_by_alias(*alias.groups())
            return f"models:/{found.name}/{found.version}"
        if latest := re.fullmatch(r"models:/([^/@]+)/latest", model):
            versions = store.client().get_registered_model(latest[1]).latest_versions
            return f"models:/{latest[1]}/{max(int(found.version) for found in versions)}"
    return model


def warn_if_rolled_back(model: str) -> None:
    if version := re.fullmatch(rf"models:/{NAME}/(\d+)", model):
        from reid.tasks import store

        found = store.client().get_model_version(NAME, version[1])
        if ROLLED_BACK in found.tags and ALIAS not in found.aliases:
            log.warning("the gallery is on %s, which was rolled back; see `reid reembed`", model)


def note_gallery(path: Path) -> None:
    """In a workspace, remember the gallery for `reid status`."""
    record = paths.home() / paths.GALLERIES
    if (paths.home() / "mlflow.db").exists() or (paths.home() / paths.INNER_DVC).exists():
        known = read_json(record) if record.exists() else []
        write_json(record, sorted({*known, str(path.resolve())}))


@contextmanager
def model_folder(model: str) -> Iterator[Path]:
    """The model's folder. That of an MLflow URI is a copy, which lasts as long as the context."""
    if not is_uri(model):
        yield Path(model).expanduser()
        return
    with tempfile.TemporaryDirectory() as scratch:
        with _mlflow_errors(model):
            from mlflow.artifacts import download_artifacts

            from reid.tasks import store

            # Given a models:/ URI, MLflow would look parts of it up in its global store, not ours.
            client, place = store.client(), pinned(model)
            if version := re.fullmatch(r"models:/([^/]+)/(\d+)", place):
                place = client.get_model_version_download_uri(*version.groups())
            if logged := re.fullmatch(r"models:/(m-\w+)", place):
                place = client.get_logged_model(logged[1]).artifact_location
            root = download_artifacts(place, dst_path=scratch, tracking_uri=store.tracking_uri())
        yield Path(root, "artifacts", "model")


@contextmanager
def _mlflow_errors(model: str) -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    from reid.tasks import store

    if store.is_local() and not (paths.home() / "mlflow.db").exists():
        raise ReidError(
            f"There is no mlflow.db here to hold {model}. Go to the workspace, or set "
            "MLFLOW_TRACKING_URI."
        )
    try:
        yield
    except MlflowException as error:
        hint = " `reid nightly --once` makes the first champion." if model == CHAMPION else ""
        raise ReidError(f"MLflow cannot give {model}: {error.message}.{hint}") from error
