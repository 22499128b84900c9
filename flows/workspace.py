"""Making a workspace: a folder in which `dvc repro` works."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from reid.data.sources import is_url
from reid.deep.settings import names_a_file
from reid.errors import ReidError
from reid.flows.dvc_files import CMC_PLOT, root_file
from reid.flows.planning import checked
from reid.settings.loading import PARAMS, read_changes
from reid.settings.recipes import Changes
from reid.settings.writing import render_params
from reid.storage import write_text
from reid.tasks import paths
from reid.tasks.registry import is_uri

# Hard links keep one copy of the data. They are safe because no stage edits a file in place.
# With `copy` or `reflink` in the list, DVC would leave the image shards as copies.
DVC_CONFIG = """\
[core]
    analytics = false
    check_update = false
[cache]
    type = "hardlink,symlink"
"""
GITIGNORE = """\
# Only settings, code and scores go into git. Anything else may show or name people.
/*
!/.dvc/
!/.dvcignore
!/.gitignore
!/*.py
!/*.yaml
!/dvc.lock
!/flows/
!/results/
/results/*
!/results/cmc.csv
!/results/metrics.json
!/results/studies/
"""
PATH_KEYS = ("dataset.source", "dataset.splits", "train.start_from")


def workspace_files(changes: Changes) -> dict[str, str]:
    return {
        str(PARAMS): render_params(changes),
        "dvc.yaml": root_file(),
        "flows/cmc-plot.json": json.dumps(CMC_PLOT, indent=1) + "\n",
        ".dvc/config": DVC_CONFIG,
        ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
        ".dvcignore": "/.reid\n/.venv\n/mlruns\n.partial-*\n",
        ".gitignore": GITIGNORE,
    }


def init_workspace(folder: Path, changes: Changes) -> None:
    """Write the files and commit them, so that `dvc exp run` and `dvc metrics diff` work."""
    changes = anchored(changes)
    checked(changes)
    files = workspace_files(changes)
    outputs = ["data", "features", "models", "plan", "results"]
    if taken := [name for name in [*files, *outputs] if (folder / name).exists()]:
        raise ReidError(f"{folder} already holds {', '.join(taken)}. Choose another folder.")
    for key in ("dataset.source", "dataset.splits"):
        for value in _each(changes.get(key)):
            if not is_url(value) and not Path(value).exists():
                raise ReidError(f"{value} does not exist. Check the path.")
            if folder.resolve().is_relative_to(value):
                raise ReidError(f"{folder} is inside the source. Put the workspace beside it.")
    if not shutil.which("git"):
        raise ReidError("A workspace needs git. Install it.")
    for name, text in files.items():
        write_text(folder / name, text)
    git = ["git", "-C", str(folder)]
    subprocess.run([*git, "init", "--quiet"], check=True)
    subprocess.run([*git, "add", "--force", *files], check=True)
    if subprocess.run([*git, "var", "GIT_AUTHOR_IDENT"], capture_output=True).returncode:
        subprocess.run([*git, "config", "user.name", "reidflow"], check=True)
        subprocess.run([*git, "config", "user.email", "reidflow@localhost"], check=True)
    subprocess.run(
        [*git, "commit", "--quiet", "-m", "Make a reidflow workspace", *files], check=True
    )


def prepare_child(folder: Path, changes: Changes, cached: bool = True) -> dict[str, str]:
    """Set up a workspace inside this one, and return the environment in which to run it.

    It has this workspace's settings with `changes`, and shares its DVC cache and MLflow store.
    """
    files = workspace_files(anchored({**read_changes(), **changes}))
    cache = os.path.relpath(Path(".dvc/cache"), folder / ".dvc")
    files[".dvc/config"] = DVC_CONFIG.replace(
        "[cache]", f"    no_scm = true\n[cache]\n    dir = {cache}"
    )
    files["dvc.yaml"] = root_file(cached)
    for name, text in files.items():
        write_text(folder / name, text)
    return {paths.HOME_VARIABLE: str(paths.home())}


def anchored(changes: Changes) -> Changes:
    """The same settings, with paths that hold from any folder."""
    keys = list(PATH_KEYS)
    if names_a_file(str(changes.get("train.weights"))):
        keys.append("train.weights")
    absolute = dict(changes)
    for key in filter(changes.get, keys):
        values = [
            value if is_url(value) or is_uri(value) else str(Path(value).expanduser().resolve())
            for value in _each(changes[key])
        ]
        absolute[key] = values if isinstance(changes[key], list) else values[0]
    return absolute


def _each(value: object) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value]) if item]
