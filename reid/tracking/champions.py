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
from reid.models.card import ModelCard
from reid.tracking.logged_models import MODEL, MODEL_DIGEST, log_model
from reid.tracking.runs import WORKSPACE, Run, open_run, run_name
from reid.tracking.store import Store
from reid.tracking.uris import ALIAS, CHAMPION, NAME, ROLLED_BACK, model_folder, pinned, version_uri

# A version that was ever champion carries this tag: the version that it replaced, or "none".
REPLACED = "reid.replaced"
DIGEST, DECISION, BY_HAND = "reid.digest", "decision", "reid.promoted_by_hand"
# On the registered model, after a rollback: why nights promote nothing.
HOLD = "reid.hold"


class Registry:
    def __init__(self, store: Store) -> None:
        self.store, self.client = store, store.client
        self._alias_lock = FileLock(store.workspace.shared("champion.lock"))

    def champion(self) -> int | None:
        model = self._registered()
        return int(model.aliases[ALIAS]) if model and ALIAS in model.aliases else None

    def hold(self) -> str | None:
        model = self._registered()
        return model.tags.get(HOLD) if model else None

    def versions(self) -> list[ModelVersion]:
        found = self.client.search_model_versions(f"name = '{NAME}'")
        return sorted(found, key=lambda version: int(version.version))

    def version_of(self, digest: str) -> ModelVersion | None:
        """The version that holds the model with this digest."""
        for version in self.versions():
            if DIGEST not in version.tags:  # Version 0.2 recorded none.
                uri = version_uri(version.version)
                with suppress(ReidError), model_folder(self.store, uri) as folder:
                    version.tags[DIGEST] = ModelCard.read(folder).digest
                    self.tag(version.version, DIGEST, version.tags[DIGEST])
            if version.tags.get(DIGEST) == digest:
                return version
        return None

    def register(self, run_id: str, folder: Path) -> int:
        """The version that holds the model in `folder`, which is made under this run if need be."""
        digest = ModelCard.read(folder).digest
        if not self._registered():
            self.client.create_registered_model(NAME, description="The nightly re-ID model.")
        if version := self.version_of(digest):
            return int(version.version)
        source = log_model(Run(self.store, run_id), folder)  # It may hold earlier weights.
        tags = {WORKSPACE: self.store.workspace.id, DIGEST: digest}
        model_id = source.removeprefix("models:/")
        made = self.client.create_model_version(NAME, source, run_id, tags, model_id=model_id)
        return int(made.version)

    def tag(self, version: int | str, name: str, value: str) -> None:
        self.client.set_model_version_tag(NAME, str(version), name, value)

    def promote(self, version: int) -> None:
        with self._alias_lock:
            if (current := self.champion()) != version:
                self.tag(version, REPLACED, str(current or "none"))
                self.client.set_registered_model_alias(NAME, ALIAS, str(version))

    def promote_by_hand(self, model: str) -> int:
        """Make a version, a URI or a model folder the champion, and end a rollback's hold."""
        with model_folder(self.store, version_uri(model) if model.isdecimal() else model) as folder:
            card = ModelCard.read(folder)
            card.require_weights(folder)
            if known := self.version_of(card.digest):
                version = int(known.version)
            else:
                name = run_name(card.kind, card.digest)
                with open_run(self.store, card.digest, name, "by hand") as run:
                    version = self.register(run.id, folder)
        self.tag(version, BY_HAND, _now())
        self.promote(version)
        if self.hold():
            self.client.delete_registered_model_tag(NAME, HOLD)
        return version

    def roll_back(self) -> tuple[str, str]:
        """Give the title back to the version that the champion replaced, and hold it there."""
        current = pinned(self.store, CHAMPION).rpartition("/")[2]
        with self._alias_lock:
            previous = self.client.get_model_version(NAME, current).tags.get(REPLACED, "none")
            if previous == "none":
                raise ReidError(
                    f"Version {current} replaced no champion, so there is none to go back to."
                )
            reason = f"Version {current} was rolled back at {_now()}"
            self.client.set_registered_model_tag(NAME, HOLD, reason)
            self.tag(current, ROLLED_BACK, _now())
            self.store.workspace.shared(ROLLED_BACK).touch()
            self.client.set_registered_model_alias(NAME, ALIAS, previous)
        return previous, current

    def prune(self, keep: int) -> None:
        """Delete this workspace's older challengers. Their runs, with the figures, stay."""
        aliased = set(map(int, self.client.get_registered_model(NAME).aliases.values()))
        losers = [
            version
            for version in self.versions()
            if REPLACED not in version.tags
            and int(version.version) not in aliased
            and version.tags.get(WORKSPACE) == self.store.workspace.id
        ]
        for version in losers[:-keep]:
            self._delete_logged(str(version.run_id), str(version.source))
            self.client.delete_model_version(NAME, version.version)

    def drop_copy(self, run: Run, version: ModelVersion) -> None:
        """Another night's run has trained this version's weights again. Pruning would miss them."""
        tags = run.tags
        is_copy = tags.get(MODEL_DIGEST) == version.tags[DIGEST] and tags[MODEL] != version.source
        if is_copy and tags.get("started_by") == "night":
            self._delete_logged(run.id, tags[MODEL])
            run.tag(MODEL, str(version.source))

    def _delete_logged(self, run_id: str, source: str) -> None:
        with suppress(MlflowException):  # Somebody may have deleted these by hand.
            self.client.delete_tag(run_id, MODEL_DIGEST)
        with suppress(MlflowException):
            model = self.client.get_logged_model(source.removeprefix("models:/"))
            get_artifact_repository(model.artifact_location, self.store.uri).delete_artifacts()
            self.client.delete_logged_model(model.model_id)

    def _registered(self) -> RegisteredModel | None:
        return next(iter(self.client.search_registered_models(f"name = '{NAME}'")), None)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
