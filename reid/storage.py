"""Writing files whole or not at all, and stamping them with a format version."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from reid.errors import ReidError

FORMAT_VERSION = 1
PARTIAL_PREFIX = ".partial-"


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, for a file or a folder, that becomes `path` on success."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL_PREFIX, dir=path.parent) as folder:
        partial = Path(folder, path.name)
        yield partial
        if partial.is_dir() and path.is_dir():
            shutil.rmtree(path)
        partial.replace(path)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest_of(value: Any) -> str:
    """The SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamped(header: Mapping[str, Any]) -> dict[str, Any]:
    return {"format_version": FORMAT_VERSION, **header}


def unstamped(header: Mapping[str, Any], path: Path) -> dict[str, Any]:
    """The header without its version, which must be one that this release knows."""
    fields = dict(header)
    version = fields.pop("format_version", FORMAT_VERSION)
    if version > FORMAT_VERSION:
        raise ReidError(
            f"{path} has format version {version}, and this reidflow reads up to "
            f"{FORMAT_VERSION}. Upgrade reidflow to open it."
        )
    return fields
