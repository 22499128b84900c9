"""The registered model: its versions, its line of champions, and pruning.

A version is one set of weights, and its decision is made once. All else that happens to it is added
to its tags.
"""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from mlflow.entities.model_registry import ModelVersion, RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from reid.errors import ReidError
from reid.models.card import ModelCard
from reid.models.onnx_folder import save_onnx_folder
from reid.tracking import succession
from reid.tracking.logged_models import MODEL, MODEL_DIGEST, log_model
from reid.tracking.runs import WORKSPACE, Run, open_run
from reid.tracking.store import BY_HAND, Store
from reid.tracking.succession import Change
from reid.tracking.uris import ALIAS, CHAMPION, NAME, ROLLED_BACK, model_folder, pinned, version_uri

DIGEST, DECISION = "reid.digest", "decision"
# The first paragraph of a version's description, which says how it stands now.
STANDING = re.compile(r"\A\*\*(Champion|No longer champion)\.\*\*.*\n*")
GATE = "The gate's decision: "
GATE_LINE = re.compile(rf"\A{GATE}.*\n*")


class Registry:
    def __init__(self, store: Store) -> None:
        self.store, self.client = store, store.client
        self.lock = FileLock(store.workspace.shared("champion.lock"))

    def champion(self) -> int | None:
        return _champion_of(self._registered())

    def history(self) -> list[Change]:
        """It ends with today's champion: a move of the alias in MLflow is added when first seen."""
        with self.lock:
            if not (model := self._registered()):
                return []
            history, champion = succession.changes_in(model.tags), _champion_of(model)
            if champion and not history:
                held = model.tags.get(succession.HOLD)
                for change in succession.from_release_0_3(self.versions(), champion, held):
                    self._record(history, change)
            if champion != (last := history[-1].version if history else None):
                self._record(history, Change("alias", champion, last))
            return history

    def ever_champions(self) -> set[int]:
        earlier = {int(v.version) for v in self.versions() if succession.REPLACED in v.tags}
        return earlier | {change.version for change in self.history() if change.version}

    def description(self, version: int) -> str:
        """The gate's decision and any notes, without the version's standing."""
        return STANDING.sub("", self.client.get_model_version(NAME, str(version)).description or "")

    def describe_decision(self, version: int, text: str) -> None:
        """In place of an earlier one, which was made with no gate people."""
        whole = self.client.get_model_version(NAME, str(version)).description or ""
        standing, notes = STANDING.match(whole), GATE_LINE.sub("", STANDING.sub("", whole))
        self._describe(version, standing[0] if standing else "", f"{GATE}{text}", notes)

    def _describe(self, version: int, *paragraphs: str) -> None:
        text = "\n\n".join(filter(None, map(str.strip, paragraphs)))
        self.client.update_model_version(NAME, str(version), text)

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

    def promote(self, version: int, cause: succession.Cause) -> None:
        with self.lock:
            history = self.history()
            previous = history[-1].version if history else None
            self.client.set_registered_model_alias(NAME, ALIAS, str(version))
            self._record(history, Change(cause, version, previous))

    def promote_by_hand(self, model: str) -> int:
        """Make a version, a URI, a model folder or an ONNX file the champion. That ends a hold."""
        with model_folder(self.store, model) as folder, tempfile.TemporaryDirectory() as scratch:
            if folder.suffix.lower() == ".onnx":
                folder = save_onnx_folder(folder, Path(scratch, "onnx"))
            card = ModelCard.read(folder)
            card.require_weights(folder)
            if known := self.version_of(card.digest):
                version = int(known.version)
            elif maker := self._run_that_made(card.digest):
                version = self.register(maker, folder)
            else:
                with open_run(self.store, card.digest, Path(model).name, BY_HAND) as run:
                    version = self.register(run.id, folder)
        self.promote(version, "hand")
        return version

    def roll_back(self) -> tuple[int, int]:
        """Give the title back, and hold it there. Returns the new champion and the old one."""
        current = int(pinned(self.store, CHAMPION).rpartition("/")[2])
        with self.lock:
            if not (previous := succession.predecessor(self.history())):
                raise ReidError(
                    f"Version {current} replaced no champion, so there is none to go back to."
                )
            try:
                with model_folder(self.store, version_uri(previous)) as folder:
                    ModelCard.read(folder).require_weights(folder)
            except ReidError as error:
                raise ReidError(
                    f"Version {previous} cannot be brought back, so {current} stays champion. "
                    f"Choose another with `reid promote`. {error}"
                ) from error
            self.promote(previous, "rollback")
            self.tag(current, ROLLED_BACK, succession.now())
            self.store.workspace.shared(ROLLED_BACK).touch()
        return previous, current

    def prune(self, keep: int) -> None:
        """Delete this workspace's older challengers. Their runs, with the figures, stay."""
        aliased = set(map(int, self.client.get_registered_model(NAME).aliases.values()))
        kept = aliased | self.ever_champions()
        losers = [
            version
            for version in self.versions()
            if int(version.version) not in kept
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

    def _record(self, history: list[Change], change: Change) -> None:
        self.client.set_registered_model_tag(NAME, *change.as_tag(len(history)))
        history.append(change)
        ending = "rolled back" if change.cause == "rollback" else "replaced"
        standings = {
            change.previous: f"**No longer champion.** It was {ending} at {change.time}.",
            change.version: f"**Champion.** {change.reason}",
        }
        for version in filter(None, standings):
            with suppress(MlflowException):  # Somebody may have deleted it.
                self._describe(version, standings[version], self.description(version))

    def _run_that_made(self, digest: str) -> str | None:
        experiments = [found.experiment_id for found in self.client.search_experiments()]
        runs = self.client.search_runs(experiments, f"tags.`{MODEL_DIGEST}` = '{digest}'")
        return runs[-1].info.run_id if runs else None

    def _delete_logged(self, run_id: str, source: str) -> None:
        with suppress(MlflowException):  # Somebody may have deleted these by hand.
            self.client.delete_tag(run_id, MODEL_DIGEST)
        with suppress(MlflowException):
            model = self.client.get_logged_model(source.removeprefix("models:/"))
            get_artifact_repository(model.artifact_location, self.store.uri).delete_artifacts()
            self.client.delete_logged_model(model.model_id)

    def _registered(self) -> RegisteredModel | None:
        return next(iter(self.client.search_registered_models(f"name = '{NAME}'")), None)


def _champion_of(model: RegisteredModel | None) -> int | None:
    return int(model.aliases[ALIAS]) if model and ALIAS in model.aliases else None
