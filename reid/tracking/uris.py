"""Models by name: "lomo", a folder, an ONNX file, a version's number or an MLflow URI."""

import logging
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reid.errors import ReidError
from reid.models import open_model
from reid.models.card import ModelCard
from reid.models.embedding import Model
from reid.models.trained_on import TrainedOn
from reid.settings.training import names_a_uri
from reid.tracking.store import Store

log = logging.getLogger(__name__)
LOMO = "lomo"
NAME, ALIAS = "reid", "champion"
CHAMPION = f"models:/{NAME}@{ALIAS}"
# A version's tag. A file of this name tells a search that a local store is worth asking about it.
ROLLED_BACK = "reid.rolled_back"


@dataclass(frozen=True)
class Named:
    """A model, a name that will keep meaning it, whom it has trained on, and where it lies."""

    model: Model
    uri: str
    seen: TrainedOn
    place: Path | None


def version_uri(version: int | str) -> str:
    return f"models:/{NAME}/{version}"


def version_in(uri: str) -> int | None:
    found = re.fullmatch(rf"models:/{NAME}/(\d+)", uri)
    return int(found[1]) if found else None


@contextmanager
def named_model(
    store: Store, name: str, device: str, known_as: str | None = None
) -> Iterator[Named]:
    """The model stays usable after the context. Its `place` may not."""
    if name == LOMO:
        from reid.models.classic.model import LomoModel
        from reid.settings.lomo import LomoSettings

        yield Named(LomoModel(LomoSettings()), LOMO, TrainedOn(), None)
        return
    uri = pinned(store, name)
    with model_folder(store, uri) as place:
        model = open_model(place, device, known_as)
        seen = model.trained_on if hasattr(model, "trained_on") else TrainedOn.read(place)
        yield Named(model, uri, seen, place)


def pinned(store: Store, model: str) -> str:
    """A name that means the same model from any folder, and after the next promotion."""
    model = _spelt_out(store, model)
    if not names_a_uri(model):
        return str(_path(store, model).resolve())
    with _mlflow_errors(store, model):
        if alias := re.fullmatch(r"models:/([^/@]+)@(.+)", model):
            found = store.client.get_model_version_by_alias(*alias.groups())
            return f"models:/{found.name}/{found.version}"
        if latest := re.fullmatch(r"models:/([^/@]+)/latest", model):
            versions = store.client.get_registered_model(latest[1]).latest_versions
            return f"models:/{latest[1]}/{max(int(found.version) for found in versions)}"
    return model


def require_model(store: Store, name: str) -> None:
    """Refuses a wrong name before anything is written, without loading the model."""
    uri = LOMO if name == LOMO else pinned(store, name)
    if uri != LOMO and not names_a_uri(uri) and not uri.lower().endswith(".onnx"):
        ModelCard.read(Path(uri))


def warn_if_rolled_back(store: Store, model: str) -> None:
    worth_asking = not store.is_local or store.workspace.shared(ROLLED_BACK).exists()
    if (version := version_in(model)) and worth_asking:
        with _mlflow_errors(store, model):
            found = store.client.get_model_version(NAME, str(version))
        if ROLLED_BACK in found.tags and ALIAS not in found.aliases:
            log.warning("the gallery is on %s, which was rolled back; see `reid reembed`", model)


@contextmanager
def model_folder(store: Store, model: str) -> Iterator[Path]:
    """The model's folder. That of an MLflow URI is a copy, which lasts as long as the context."""
    model = _spelt_out(store, model)
    if not names_a_uri(model):
        yield _path(store, model)
        return
    with tempfile.TemporaryDirectory() as scratch:
        with _mlflow_errors(store, model):
            from mlflow.artifacts import download_artifacts

            # Given a models:/ URI, MLflow would look parts of it up in its global store, not ours.
            client, place = store.client, pinned(store, model)
            if version := re.fullmatch(r"models:/([^/]+)/(\d+)", place):
                place = client.get_model_version_download_uri(*version.groups())
            if logged := re.fullmatch(r"models:/(m-\w+)", place):
                place = client.get_logged_model(logged[1]).artifact_location
            root = download_artifacts(place, dst_path=scratch, tracking_uri=store.uri)
        yield Path(root, "artifacts", "model")


def _spelt_out(store: Store, model: str) -> str:
    """A number is a registered version, unless a folder has that name."""
    return version_uri(model) if model.isdecimal() and not _path(store, model).exists() else model


def _path(store: Store, model: str) -> Path:
    return store.workspace.origin / Path(model).expanduser()


@contextmanager
def _mlflow_errors(store: Store, model: str) -> Iterator[None]:
    if not store.exists:
        raise ReidError(
            f"There is no mlflow.db here to hold {model}. Go to the workspace, or set "
            "MLFLOW_TRACKING_URI."
        )
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        hint = " `reid nightly --once` makes the first champion." if model == CHAMPION else ""
        raise ReidError(f"MLflow cannot give {model}: {error.message}.{hint}") from error
