"""Checkpoints as safetensors, so that resuming loads no pickle."""

import json
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from reid.settings.training import TrainSettings
from reid.storage.files import atomic
from reid.training.optimizer import Updater

History = list[dict[str, float]]


@dataclass
class Position:
    """How far a run has come.

    history: a row of curves for each finished epoch.
    done: the share of the schedule that lies behind.
    steps, seconds, sums: of the epoch under way. The sums are of each curve over those steps.
    """

    history: History = field(default_factory=list)
    done: float = 0
    steps: int = 0
    seconds: float = 0
    sums: list[float] = field(default_factory=list)


class Checkpoints:
    """Saves a run to `path`, if there is one, and keeps the time since it last did."""

    def __init__(
        self, path: Path | None, modules: nn.Module, updater: Updater, s: TrainSettings
    ) -> None:
        self.path, self.modules, self.updater = path, modules, updater
        self.interval, self.saved = 60 * s.checkpoint_minutes, time.monotonic()

    def due(self) -> bool:
        return 0 < self.interval <= time.monotonic() - self.saved

    def save(self, position: Position) -> None:
        if self.path:
            save_checkpoint(self.path, self.modules, self.updater, position)
        self.saved = time.monotonic()


def save_checkpoint(path: Path, modules: nn.Module, updater: Updater, position: Position) -> None:
    tensors = modules.state_dict(prefix="weights/")
    for index, state in updater.optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    packed = {name: value.cpu().contiguous() for name, value in tensors.items()}
    notes = {"position": asdict(position), "scaler": updater.scaler.state_dict()}
    metadata = {name: json.dumps(note) for name, note in notes.items()}
    with atomic(path) as partial:
        partial.write_bytes(save(packed, metadata))


def load_checkpoint(path: Path, modules: nn.Module, updater: Updater) -> Position:
    """Restore the weights and the optimiser, and return where the run was."""
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in load_file(path).items():
        group, name = key.split("/")
        groups[group][name] = value
    modules.load_state_dict(groups.pop("weights"))
    state = {int(index): moments for index, moments in groups.items()}
    updater.optimizer.load_state_dict({**updater.optimizer.state_dict(), "state": state})
    with safe_open(path, "pt") as file:
        metadata = file.metadata()
    if scaler := json.loads(metadata["scaler"]):
        updater.scaler.load_state_dict(scaler)
    return Position(**json.loads(metadata["position"]))
