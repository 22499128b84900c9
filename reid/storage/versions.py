"""Format versions. Each kind of file has its own, which is 1 until that kind changes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reid.errors import ReidError


def stamped(header: Mapping[str, Any], version: int = 1) -> dict[str, Any]:
    return {"format_version": version, **header}


def unstamped(header: Mapping[str, Any], path: Path, newest: int = 1) -> dict[str, Any]:
    """The header without its version, which must be one that this release knows."""
    fields = dict(header)
    version = fields.pop("format_version", 1)
    if version > newest:
        raise ReidError(
            f"{path} has format version {version}, and this reidflow reads up to {newest}. "
            "Upgrade reidflow to open it."
        )
    return fields
