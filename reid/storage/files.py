"""Writing files whole or not at all."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
        sync(partial)


def sync(path: Path) -> None:
    """Without this, a power cut just after a rename can leave the file empty."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def link_or_copy(source: Path, target: Path) -> None:
    """A hard link costs no space, and is safe because no file of ours is edited in place."""
    if target.exists() and target.samefile(source):
        return
    with atomic(target) as partial:
        try:
            partial.hardlink_to(source.resolve())
        except OSError:  # Some file systems have no hard links.
            shutil.copyfile(source, partial)


def link_folder(source: Path, target: Path) -> None:
    """Make `target` hold the files of `source`, and no others."""
    names = {file.relative_to(source) for file in source.rglob("*") if file.is_file()}
    target.mkdir(parents=True, exist_ok=True)
    for name in sorted(names):
        link_or_copy(source / name, target / name)
    for file in list(target.rglob("*")):
        if not file.is_dir() and file.relative_to(target) not in names:
            file.unlink()


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())
