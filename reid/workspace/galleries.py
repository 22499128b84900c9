"""The gallery files that were made in a workspace, wherever it has been moved or copied to."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from reid.errors import ReidError
from reid.storage.files import read_json, write_json
from reid.storage.tables import read_header
from reid.storage.versions import stamped, unstamped
from reid.workspace.paths import STATE, Workspace

VERSION = 2  # Version 1 is a list of absolute paths.


@dataclass(frozen=True)
class Galleries:
    """others: those outside a workspace of which this one is a copy. They stay the original's."""

    present: list[Path] = field(default_factory=list)
    missing: list[Path] = field(default_factory=list)
    others: list[Path] = field(default_factory=list)

    @property
    def paths(self) -> list[Path]:
        return self.present + self.missing


def galleries_of(workspace: Workspace) -> Galleries:
    home, found = workspace.home.resolve(), Galleries()
    for name, owner in _listed(workspace).items():
        path = home / name
        if not Path(name).is_absolute():
            owner = str(home)
        elif not path.is_file():  # It may have moved together with the workspace.
            beside = (home / os.path.relpath(path, owner)).resolve()
            path, owner = (beside, str(home)) if is_gallery(beside) else (path, owner)
        if owner != str(home) and Path(owner, STATE, "galleries.json").exists():
            found.others.append(path)
        else:
            (found.present if is_gallery(path) else found.missing).append(path)
    unlisted = (path for path in sorted(home.glob("*.parquet")) if path not in found.present)
    found.present.extend(list(filter(is_gallery, unlisted)))
    return found


def list_gallery(workspace: Workspace, path: Path) -> None:
    """One inside the workspace is listed by its relative path, and so goes wherever that goes."""
    home, path = workspace.home.resolve(), path.resolve()
    name = path.relative_to(home) if path.is_relative_to(home) else path
    with FileLock(workspace.shared("galleries.lock")):
        listed = _listed(workspace) | {str(name): str(home)}
        write_json(workspace.shared("galleries.json"), stamped({"galleries": listed}, VERSION))


def is_gallery(path: Path) -> bool:
    with suppress(ReidError):
        return "uri" in read_header(path, newest=2).get("model", {})
    return False


def _listed(workspace: Workspace) -> dict[str, str]:
    """Each gallery, and where the workspace was when it was made."""
    file = workspace.shared("galleries.json")
    try:
        listed = read_json(file)
    except (FileNotFoundError, UnicodeDecodeError, json.JSONDecodeError):
        return {}
    if isinstance(listed, dict):
        return dict(unstamped(listed, file, VERSION)["galleries"])
    home = workspace.home.resolve()
    return {_within(Path(path), home): str(home) for path in listed}


def _within(path: Path, home: Path) -> str:
    """Where a gallery of version 1's list is now, if it was inside the workspace."""
    for folder in path.parents:
        was_workspace = not folder.exists() or (folder / STATE / "galleries.json").exists()
        if folder == home or (was_workspace and (home / path.relative_to(folder)).is_file()):
            return str(path.relative_to(folder))
    return str(path)
