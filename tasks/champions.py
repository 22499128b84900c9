"""The registered model: its versions, its line of champions, and pruning.

A version is one set of weights, and its decision is made once. All else that happens to it is added
to its tags.
"""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from reid.errors import ReidError
from reid.model_card import ModelCard
from reid.tasks import paths, store, tracking
from reid.tasks.registry import ALIAS, CHAMPION, NAME, ROLLED_BACK, model_folder, pinned

# A version that was ever champion carries this tag: the version that it replaced, or "none".
REPLACED = "reid.replaced"
DIGEST, DECISION, BY_HAND = "reid.digest", "decision", "reid.promoted_by_hand"
# On the registered model, after a rollback: why nights promote nothing.
HOLD = "reid.hold"


def uri(version: int | str) -> str:
    return f"models:/{NAME}/{version}"


def champion() -> int | None:
    model = _registered()
    return int(model.aliases[ALIAS]) if model and ALIAS in model.aliases else None


def hold() -> str | None:
    model = _registered()
    return model.tags.get(HOLD) if model else None


def versions() -> list[ModelVersion]:
    found = store.client().search_model_versions(f"name = '{NAME}'")
    return sorted(found, key=lambda version: int(version.version))


def version_of(digest: str) -> ModelVersion | None:
    """The version that holds the model with this digest."""
    for version in versions():
        if DIGEST not in version.tags:  # Version 0.2 recorded none.
            with suppress(ReidError), model_folder(uri(version.version)) as folder:
                version.tags[DIGEST] = ModelCard.read(folder).digest
                tag(version.version, DIGEST, version.tags[DIGEST])
        if version.tags.get(DIGEST) == digest:
            return version
    return None


def register(run_id: str, folder: Path) -> int:
    """The version that holds the model in `folder`, which is made under this run if need be."""
    client, card = store.client(), ModelCard.read(folder)
    if not _registered():
        client.create_registered_model(NAME, description="The nightly re-identification model.")
    if version := version_of(card.digest):
        return int(version.version)
    tracking.Run(run_id).log_model(folder, card)  # The run may hold an earlier training's weights.
    source = client.get_run(run_id).data.tags[tracking.MODEL]
    tags = {tracking.WORKSPACE: tracking.workspace_id(), DIGEST: card.digest}
    model_id = source.removeprefix("models:/")
    return int(client.create_model_version(NAME, source, run_id, tags, model_id=model_id).version)


def tag(version: int | str, name: str, value: str) -> None:
    store.client().set_model_version_tag(NAME, str(version), name, value)


def promote(version: int) -> None:
    with _alias_lock():
        if (current := champion()) != version:
            tag(version, REPLACED, str(current or "none"))
            store.client().set_registered_model_alias(NAME, ALIAS, str(version))


def promote_by_hand(model: str) -> int:
    """Make a version, a URI or a model folder the champion, and end a rollback's hold."""
    with model_folder(uri(int(model)) if model.isdecimal() else model) as folder:
        card = ModelCard.read(folder)
        card.require_weights(folder)
        if known := version_of(card.digest):
            version = int(known.version)
        else:
            with tracking.open_run(
                card.digest, f"{card.kind} #{card.digest[:4]}", "by hand"
            ) as run:
                version = register(run.id, folder)
    tag(version, BY_HAND, _now())
    promote(version)
    if hold():
        store.client().delete_registered_model_tag(NAME, HOLD)
    return version


def roll_back() -> tuple[str, str]:
    """Give the title back to the version that the champion replaced, and hold it there."""
    current, client = pinned(CHAMPION).rpartition("/")[2], store.client()
    with _alias_lock():
        previous = client.get_model_version(NAME, current).tags.get(REPLACED, "none")
        if previous == "none":
            raise ReidError(
                f"Version {current} replaced no champion, so there is none to go back to."
            )
        client.set_registered_model_tag(
            NAME, HOLD, f"Version {current} was rolled back at {_now()}"
        )
        tag(current, ROLLED_BACK, _now())
        client.set_registered_model_alias(NAME, ALIAS, previous)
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


def _registered() -> RegisteredModel | None:
    return next(iter(store.client().search_registered_models(f"name = '{NAME}'")), None)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _alias_lock() -> FileLock:
    return FileLock(paths.home() / paths.STATE / "champion.lock")
