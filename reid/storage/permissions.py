"""Keeping what is made from pictures of people no more readable than the pictures."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

PRIVATE = stat.S_IRWXG | stat.S_IRWXO


def closed_bits(files: Iterable[Path | str]) -> int:
    """The permissions of the group and of others, if they cannot read all of these files."""
    bits, group, seen = 0, os.getegid(), set[str]()
    for file in map(str, files):
        try:
            bits |= _closed(file, stat.S_IROTH, group)
        except (FileNotFoundError, NotADirectoryError):
            continue
        if (folder := file.rpartition("/")[0]) not in seen:
            for on_the_way in _way_to(Path(file).absolute().parent, seen):
                bits |= _closed(on_the_way, stat.S_IXOTH, group)
            seen.add(folder)
        if bits == PRIVATE:
            break
    return bits


def _closed(path: str, needed: int, our_group: int) -> int:
    status = os.stat(path)  # noqa: PTH116  A Path for each of a million files takes seconds.
    others = bool(status.st_mode & needed)
    group = bool(status.st_mode & needed << 3) if status.st_gid == our_group else others
    return (0 if group else stat.S_IRWXG) | (0 if others else stat.S_IRWXO)


def restrict(paths: Iterable[Path], bits: int) -> None:
    for path in paths:
        if path.exists() and (mode := stat.S_IMODE(path.stat().st_mode)) & bits:
            path.chmod(mode & ~bits)


def _way_to(folder: Path, seen: set[str]) -> Iterator[str]:
    """The folders through which it is truly reached, but for those that have been `seen`."""
    if str(folder.parent) not in seen or folder.is_symlink():
        folder = folder.resolve()
    while str(folder) not in seen:
        seen.add(str(folder))
        yield str(folder)
        folder = folder.parent
