"""Making a night's data its home's too, so that `dvc push` saves a site that only runs nights."""

import logging
import subprocess
import sys
from pathlib import Path

from reid.record.archive import Archive
from reid.storage.digests import digest_of
from reid.storage.files import link_folder, read_json, write_json
from reid.workspace.files import upgrade_files
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)
STAGES = ("settings", "crop", "download")


def version_data(night: Workspace) -> None:
    """DVC refuses while a `dvc repro` waits its turn, which will then version the data itself."""
    home, cache = Workspace(night.home), night.home / ".dvc/cache/files/md5"
    upgrade_files(home)
    link_folder(night.data, home.data)
    Archive(home).note_snapshot()
    if not home.plan("download").exists():
        link_folder(night.plan("download").parent, home.plan("download").parent)
    before = set(cache.glob("*/*"))
    command = [sys.executable, "-m", "dvc", "commit", "--force", *STAGES]
    done = subprocess.run(command, cwd=home.root, capture_output=True, text=True)
    if done.returncode:
        log.warning("The night's data is not versioned yet: %s", done.stderr.strip())
    else:
        _drop_superseded(home, cache, set(cache.glob("*/*")) - before)


def _drop_superseded(home: Workspace, cache: Path, added: set[Path]) -> None:
    """The tables that earlier nights put into DVC's cache go, unless a commit may name them."""
    refs = subprocess.run(["git", "show-ref", "--head"], cwd=home.root, capture_output=True)
    note, commits = home.shared("versioned.json"), digest_of(refs.stdout.hex())
    earlier = read_json(note) if note.exists() else None
    superseded = earlier["files"] if earlier and earlier["commits"] == commits else []
    # The lock has the digests of the outputs, and a folder's entry those of its files.
    in_use = (home.root / "dvc.lock").read_text("utf-8")
    folders = [file for file in cache.glob("*/*.dir") if file.parent.name + file.name in in_use]
    in_use += "".join(file.read_text("utf-8") for file in folders)
    for name in superseded:
        if name.replace("/", "") in in_use:
            added.add(cache / name)
        else:
            (cache / name).unlink(missing_ok=True)
    files = sorted(file.relative_to(cache).as_posix() for file in added)
    write_json(note, {"commits": commits, "files": files})
