"""The registered model: its versions, its line of champions, and pruning."""

from contextlib import suppress

from filelock import FileLock
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from reid.errors import ReidError
from reid.tasks import paths, store, tracking
from reid.tasks.registry import ALIAS, CHAMPION, NAME, pinned

# A version that was ever champion carries this tag: the version that it replaced, or "none".
REPLACED = "reid.replaced"


def uri(version: int) -> str:
    return f"models:/{NAME}/{version}"


def champion() -> int | None:
    found = store.client().search_registered_models(f"name = '{NAME}'")
    return int(found[0].aliases[ALIAS]) if found and ALIAS in found[0].aliases else None


def versions() -> list[ModelVersion]:
    found = store.client().search_model_versions(f"name = '{NAME}'")
    return sorted(found, key=lambda version: int(version.version))


def register(run_id: str) -> int:
    """The version that holds this run's model, which is made if there is none."""
    client = store.client()
    if not client.search_registered_models(f"name = '{NAME}'"):
        client.create_registered_model(NAME, description="The nightly re-identification model.")
    for version in versions():
        if version.run_id == run_id:
            return int(version.version)
    source = client.get_run(run_id).data.tags[tracking.MODEL]
    tags = {tracking.WORKSPACE: tracking.workspace_id()}
    model_id = source.removeprefix("models:/")
    return int(client.create_model_version(NAME, source, run_id, tags, model_id=model_id).version)


def promote(version: int) -> None:
    with _alias_lock():
        store.client().set_model_version_tag(
            NAME, str(version), REPLACED, str(champion() or "none")
        )
        store.client().set_registered_model_alias(NAME, ALIAS, str(version))


def roll_back() -> tuple[str, str]:
    """Give the title back to the version that the champion replaced. Returns both."""
    current = pinned(CHAMPION).rpartition("/")[2]
    with _alias_lock():
        previous = store.client().get_model_version(NAME, current).tags.get(REPLACED, "none")
        if previous == "none":
            raise ReidError(
                f"Version {current} replaced no champion, so there is none to go back to."
            )
        store.client().set_registered_model_alias(NAME, ALIAS, previous)
    return previous, current


def prune(keep: int) -> None:
    """Delete this workspace's older challengers. Their runs, with the figures, stay."""
    client, me = store.client(), tracking.workspace_id()
    aliased = {int(version) for version in client.get_registered_model(NAME).aliases.values()}
    losers = [
        version
        for version in versions()
        if REPLACED not in version.tags
        and int(version.version) not in aliased
        and version.tags.get(tracking.WORKSPACE) == me
    ]
    for version in losers[:-keep]:
        with suppress(MlflowException):  # Somebody may have deleted these by hand.
            client.delete_tag(str(version.run_id), f"{tracking.MODEL}.digest")
        with suppress(MlflowException):
            model = client.get_logged_model(str(version.source).removeprefix("models:/"))
            files = get_artifact_repository(model.artifact_location, store.tracking_uri())
            files.delete_artifacts()
            client.delete_logged_model(model.model_id)
        client.delete_model_version(NAME, version.version)


def _alias_lock() -> FileLock:
    return FileLock(paths.home() / paths.STATE / "champion.lock")
