"""The JSON half of a model folder: what the model is."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from reid.errors import ReidError
from reid.evaluation.shapes import StoredThreshold
from reid.settings.recipes import Changes
from reid.storage.digests import digest_of, file_digest
from reid.storage.files import read_json, write_json
from reid.storage.versions import stamped, unstamped

CARD, WEIGHTS = "model.json", "model.safetensors"
GRAPH = "model.onnx"  # What an ONNX model's folder has in place of WEIGHTS.


@dataclass(frozen=True)
class ModelCard:
    """settings: all that is needed to rebuild the model and to preprocess for it.
    digest: of the settings and the weights. Vectors are comparable only under one digest.
    key: of the settings, code and data that made the model. It finds the model's MLflow run.
    """

    kind: Literal["network", "lomo", "fusion", "onnx"]
    settings: dict[str, Any]
    digest: str = ""
    key: str = ""
    threshold: StoredThreshold | None = None
    history: list[dict[str, float]] = field(default_factory=list)
    chosen: list[dict[str, Any]] = field(default_factory=list)

    @property
    def network(self) -> dict[str, Any]:
        """A network's section `network` of the settings."""
        return {name: value for name, value in self.settings.items() if name != "custom"}

    def weights(self, folder: Path) -> Path:
        return folder / (GRAPH if self.kind == "onnx" else WEIGHTS)

    def write(self, folder: Path) -> "ModelCard":
        """Write the card beside the weights, and return it with its digest."""
        digest = digest_of([self.settings, file_digest(self.weights(folder))])
        write_json(folder / CARD, stamped({**asdict(self), "digest": digest}))
        return self.read(folder)

    @classmethod
    def read(cls, folder: Path) -> "ModelCard":
        if not (folder / CARD).is_file():
            raise ReidError(
                f"{folder} is not a model folder: it has no {CARD}. Name one such as "
                "models/two_branch, or an MLflow URI such as models:/reid@champion."
            )
        return cls(**unstamped(read_json(folder / CARD), folder / CARD))

    def require_weights(self, folder: Path) -> Path:
        if digest_of([self.settings, file_digest(self.weights(folder))]) != self.digest:
            raise ReidError(f"The model in {folder} is damaged or was edited. Restore it.")
        return self.weights(folder)


def on_network_of(folder: Path, changes: Changes) -> Changes:
    """Settings for training on from this model: with its network, and so a recipe that suits it."""
    card = ModelCard.read(folder)
    if card.kind != "network":
        return changes
    custom = {f"custom.{name}": value for name, value in card.settings.get("custom", {}).items()}
    return changes | {f"network.{name}": value for name, value in card.network.items()} | custom


def trial_folder(folder: Path, trial: int) -> Path:
    """A model folder is of the first trial, and holds those of any others."""
    return folder / f"trial-{trial}" if trial else folder
