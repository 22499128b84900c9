"""Making a workspace, or a child workspace for a night or a study."""

import os
import shutil
import subprocess
from pathlib import Path

from reid.data.sources.archives import is_url
from reid.errors import ReidError
from reid.settings.loading import read_changes
from reid.settings.recipes import Changes
from reid.settings.training import names_a_file, names_a_uri
from reid.storage.files import write_text
from reid.workspace.checking import checked
from reid.workspace.files import DVC_CONFIG, root_stages, workspace_files
from reid.workspace.paths import Workspace

OUTPUTS = ("data", "features", "models", "plan", "results")


def init_workspace(folder: Path, changes: Changes) -> Workspace:
    """Write the files and commit them, so that `dvc exp run` and `dvc metrics diff` work."""
    workspace = Workspace(folder.resolve())
    changes = anchored(changes, Path.cwd())
    checked(workspace, changes)
    files = workspace_files(changes)
    if taken := [name for name in [*files, *OUTPUTS] if (folder / name).exists()]:
        raise ReidError(f"{folder} already holds {', '.join(taken)}. Choose another folder.")
    for value in _each(changes.get("dataset.source")) + _each(changes.get("dataset.splits")):
        if not is_url(value) and not Path(value).exists():
            raise ReidError(f"{value} does not exist. Check the path.")
        if workspace.root.is_relative_to(value):
            raise ReidError(f"{folder} is inside the source. Put the workspace beside it.")
    if not shutil.which("git"):
        raise ReidError("A workspace needs git. Install it.")
    for name, text in files.items():
        write_text(folder / name, text)
    _commit(folder, list(files))
    return workspace


def prepare_child(child: Workspace, changes: Changes) -> None:
    """Give it its home's settings with `changes`, and its home's DVC cache."""
    home = Workspace(child.home)
    files = workspace_files(anchored(read_changes(home.params) | changes, home.root))
    cache = os.path.relpath(home.root / ".dvc/cache", child.root / ".dvc")
    own_config = f"    no_scm = true\n[cache]\n    dir = {cache}"
    files[".dvc/config"] = DVC_CONFIG.replace("[cache]", own_config)
    files["dvc.yaml"] = root_stages(cached=not child.is_night)
    for name, text in files.items():
        write_text(child.root / name, text)


def anchored(changes: Changes, folder: Path) -> Changes:
    """The same settings, with paths that were relative to `folder` made absolute."""
    keys = ["dataset.source", "dataset.splits", "train.start_from"]
    if names_a_file(str(changes.get("train.weights"))):
        keys.append("train.weights")
    if (folder / Path(str(changes.get("video.detector"))).expanduser()).exists():
        keys.append("video.detector")
    absolute = dict(changes)
    for key in filter(changes.get, keys):
        values = [_absolute(value, folder) for value in _each(changes[key])]
        absolute[key] = values if isinstance(changes[key], list) else values[0]
    return absolute


def _absolute(place: str, folder: Path) -> str:
    if is_url(place) or names_a_uri(place):
        return place
    return str((folder / Path(place).expanduser()).resolve())


def _each(value: object) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]


def _commit(folder: Path, names: list[str]) -> None:
    git = ["git", "-C", str(folder)]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run([*git, "add", "--force", *names], check=True)
    if subprocess.run([*git, "var", "GIT_AUTHOR_IDENT"], capture_output=True).returncode:
        subprocess.run([*git, "config", "user.name", "reidflow"], check=True)
        subprocess.run([*git, "config", "user.email", "reidflow@localhost"], check=True)
    message = "Make a reidflow workspace"
    subprocess.run([*git, "commit", "--quiet", "-m", message, *names], check=True)
