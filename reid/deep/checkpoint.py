"""Checkpoints as safetensors, so that resuming loads no pickle."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer

from reid.storage import atomic


def save_checkpoint(path: Path, modules: nn.Module, optimizer: Optimizer, notes: Any) -> None:
    tensors = modules.state_dict(prefix="weights/")
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    packed = {name: value.contiguous() for name, value in tensors.items()}
    with atomic(path) as partial:
        partial.write_bytes(save(packed, {"notes": json.dumps(notes)}))


def load_checkpoint(path: Path, modules: nn.Module, optimizer: Optimizer) -> Any:
    """Restore the weights and the optimiser, and return the notes saved with them."""
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in load_file(path).items():
        group, name = key.split("/")
        groups[group][name] = value
    modules.load_state_dict(groups.pop("weights"))
    state = {int(index): moments for index, moments in groups.items()}
    optimizer.load_state_dict({**optimizer.state_dict(), "state": state})
    with safe_open(path, "pt") as file:
        return json.loads(file.metadata()["notes"])
