"""Checkpoints as safetensors, so that resuming loads no pickle."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from reid.storage.files import atomic
from reid.training.optimizer import Updater


def save_checkpoint(path: Path, modules: nn.Module, updater: Updater, notes: Any) -> None:
    tensors = modules.state_dict(prefix="weights/")
    for index, state in updater.optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    packed = {name: value.contiguous() for name, value in tensors.items()}
    metadata = {"notes": json.dumps(notes), "scaler": json.dumps(updater.scaler.state_dict())}
    with atomic(path) as partial:
        partial.write_bytes(save(packed, metadata))


def load_checkpoint(path: Path, modules: nn.Module, updater: Updater) -> Any:
    """Restore the weights and the optimiser, and return the notes saved with them."""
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
    return json.loads(metadata["notes"])
