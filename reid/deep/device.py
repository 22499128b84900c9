"""Choosing the device and the precision."""

import torch

from reid.errors import ReidError


def choose_device(name: str = "auto") -> torch.device:
    available = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    available += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
    wanted = {"auto": available[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in available:
        raise ReidError(
            f"The device {name} is not on this machine, which has: {', '.join(available)}. "
            "Name one of those, or auto."
        )
    return torch.device(wanted)


def is_mixed(device: torch.device, precision: str) -> bool:
    """Whether to use bfloat16. `auto` takes it only where it is native: emulated, it is slower."""
    if precision != "auto":
        return precision == "bfloat16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
