"""The JSON half of a model folder: what the model is, and whom it has seen."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from reid.errors import ReidError
from reid.storage import digest_of, file_digest, read_json, stamped, unstamped, write_json

CARD, WEIGHTS, TRAINED_ON = "model.json", "model.safetensors", "trained_on.json"


@dataclass(frozen=True)
class ModelCard:
    """kind: `network`, `lomo` or `fusion`.
    settings: all that is needed to rebuild the model and to preprocess for it.
    digest: of the settings and the weights. Vectors are comparable only under one digest.
    key: of the settings, code and data that made the model. It finds the model's MLflow run.
    """

    kind: str
    settings: dict[str, Any]
    digest: str = ""
    key: str = ""
    threshold: dict[str, Any] | None = None
    history: list[dict[str, float]] = field(default_factory=list)
    chosen: list[dict[str, Any]] = field(default_factory=list)

    def write(self, folder: Path) -> "ModelCard":
        """Write the card beside the weights, and return it with its digest."""
        digest = digest_of([self.settings, file_digest(folder / WEIGHTS)])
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
        if digest_of([self.settings, file_digest(folder / WEIGHTS)]) != self.digest:
            raise ReidError(f"The model in {folder} is damaged or was edited. Restore it.")
        return folder / WEIGHTS


@dataclass(frozen=True)
class TrainedOn:
    """The people, as DATASET/ID, and the image digests that a model and its ancestors have seen."""

    people: frozenset[str] = frozenset()
    images: frozenset[str] = frozenset()

    @classmethod
    def of(cls, rows: pd.DataFrame, dataset: str) -> "TrainedOn":
        return cls(frozenset(_qualified(rows, dataset)), frozenset(rows.digest))

    def __or__(self, other: "TrainedOn") -> "TrainedOn":
        return TrainedOn(self.people | other.people, self.images | other.images)

    def knows(self, rows: pd.DataFrame, dataset: str) -> "pd.Series[bool]":
        """True for all rows of a person seen before, under this id or, by their images, another."""
        seen = _qualified(rows, dataset).isin(self.people) | rows.digest.isin(self.images)
        return rows.person_id.isin(rows.person_id[seen].dropna())

    def write(self, folder: Path) -> None:
        fields = {"people": sorted(self.people), "images": sorted(self.images)}
        write_json(folder / TRAINED_ON, stamped(fields))

    @classmethod
    def read(cls, folder: Path) -> "TrainedOn":
        fields = unstamped(read_json(folder / TRAINED_ON), folder / TRAINED_ON)
        return cls(frozenset(fields["people"]), frozenset(fields["images"]))


def _qualified(rows: pd.DataFrame, dataset: str) -> "pd.Series[str]":
    return dataset.split("-")[0] + "/" + rows.person_id
