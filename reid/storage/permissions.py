"""Keeping what is made from pictures of people no more readable than the pictures."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

PRIVATE = stat.S_IRWXG | stat.S_IRWXO


def closed_bits(files: Iterable[Path]) -> int:
    """The permissions of the group and of others, if they cannot read all of these files."""
    present = {file.absolute() for file in files if file.exists()}
    folders = {folder for parent in {f.parent for f in present} for folder in _way_to(parent)}
    group = others = True
    for path in present | folders:
        status, needed = path.stat(), stat.S_IXOTH if path in folders else stat.S_IROTH
        anyone = bool(status.st_mode & needed)
        others &= anyone
        group &= bool(status.st_mode & needed << 3) if status.st_gid == os.getegid() else anyone
    return (0 if group else stat.S_IRWXG) | (0 if others else stat.S_IRWXO)


def restrict(paths: Iterable[Path], bits: int) -> None:
    for path in paths:
        if path.exists() and (mode := stat.S_IMODE(path.stat().st_mode)) & bits:
            path.chmod(mode & ~bits)


def _way_to(folder: Path) -> list[Path]:
    return [folder.resolve(), *folder.resolve().parents]
