"""Keeping what is made from pictures of people no more readable than the pictures."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PRIVATE = stat.S_IRWXG | stat.S_IRWXO


def closed_bits(files: Iterable[Path | str]) -> int:
    """The permissions of the group and of others, if they cannot read all of these files."""
    bits, parents = 0, set()
    for file in map(str, files):
        with suppress(FileNotFoundError, NotADirectoryError):
            bits |= _closed(file, stat.S_IROTH)
            if (parent := file.rpartition("/")[0]) not in parents:
                parents.add(parent)
                for folder in _way_to(Path(file).absolute().parent):
                    bits |= _closed(str(folder), stat.S_IXOTH)
        if bits == PRIVATE:
            break
    return bits


def _closed(path: str, needed: int) -> int:
    status = os.stat(path)  # noqa: PTH116  A Path for each of a million files takes seconds.
    others = bool(status.st_mode & needed)
    group = bool(status.st_mode & needed << 3) if status.st_gid == os.getegid() else others
    return (0 if group else stat.S_IRWXG) | (0 if others else stat.S_IRWXO)


def restrict(paths: Iterable[Path], bits: int) -> None:
    for path in paths:
        if path.exists() and (mode := stat.S_IMODE(path.stat().st_mode)) & bits:
            path.chmod(mode & ~bits)


def _way_to(folder: Path) -> list[Path]:
    folder = folder.resolve()
    return [folder, *folder.parents]
