"""Choosing the device and the precision."""

import logging
import warnings
from functools import cache
from pathlib import Path

import torch

from reid.cores import usable_cores
from reid.errors import ReidError

log = logging.getLogger(__name__)
CPU_INFO = Path("/proc/cpuinfo")


@cache
def choose_device(name: str = "auto", own_gpu: int | None = None) -> torch.device:
    """`auto` takes the first device that works. One that is named must work.

    A process among several gives its `own_gpu`, and then opens no other: GPUs may be exclusive.
    """
    torch.set_num_threads(min(torch.get_num_threads(), usable_cores()))
    present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if own_gpu is not None and present and name != "cpu":
        if name == "cuda" or own_gpu >= len(present):
            return choose_device(f"cuda:{own_gpu}")
        present = [present[own_gpu]]
    present += ["mps"] * torch.backends.mps.is_available()
    if name == "auto":
        for candidate in present:
            if (fault := _fault(candidate)) is None:
                return torch.device(candidate)
            log.warning("not using %s: %s", candidate, fault)
        return torch.device("cpu")
    wanted = "cuda:0" if name == "cuda" else name
    if wanted not in (present := [*present, "cpu"]):
        raise ReidError(
            f"The device {name} is not on this machine, which has: {', '.join(present)}. "
            "Name one of those, or auto."
        )
    if fault := _fault(wanted):
        raise ReidError(f"The device {name} cannot be used: {fault}")
    return torch.device(wanted)


def _fault(device: str) -> str | None:
    """Only running a kernel shows that the driver is too old, or the GPU too old for this torch."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
    except (RuntimeError, AssertionError) as error:
        if "out of memory" in str(error):
            raise
        cause = str(error).splitlines()[0].rstrip(".")
        return f"{cause}. Install a build of torch that suits this GPU and its driver."
    return None


def choose_precision(device: torch.device, precision: str) -> torch.dtype:
    """`auto` takes a 16-bit type only where it is native: emulated, it is slower than float32."""
    if precision != "auto":
        dtype: torch.dtype = getattr(torch, precision)
        return dtype
    if device.type == "cuda":
        # Tensor cores came with capability 7 for float16, and with 8 for bfloat16.
        major, _ = torch.cuda.get_device_capability(device)
        return torch.bfloat16 if major >= 8 else torch.float16 if major == 7 else torch.float32
    return torch.bfloat16 if device.type == "cpu" and _cpu_has_bfloat16() else torch.float32


@cache
def _cpu_has_bfloat16() -> bool:
    return CPU_INFO.exists() and "avx512_bf16" in CPU_INFO.read_text()


def autocast(device: torch.device, dtype: torch.dtype) -> torch.autocast:
    mixed = dtype != torch.float32
    return torch.autocast(device.type, dtype if mixed else None, enabled=mixed)
