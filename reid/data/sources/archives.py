"""Turning a URL, an archive or a folder into files on disk."""

import hashlib
import logging
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from reid.data.images import SUFFIXES
from reid.errors import ReidError, TransientError
from reid.storage.digests import digest_of, file_digest
from reid.storage.files import atomic

log = logging.getLogger(__name__)
MAX_ARCHIVE_BYTES = 100 * 2**30
MAX_ARCHIVE_ENTRIES = 5_000_000
MAX_EXPANSION = 200
VIDEO_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".flv", ".asf", ".wmv", ".ogv"),
    *(".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".vob", ".mxf", ".dav", ".mjpeg", ".mjpg"),
    *(".h264", ".264", ".h265", ".265", ".hevc"),
}
MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".json", ".jsonl"}
ZIP64_END, ZIP64_LOCATOR = b"PK\6\6", b"PK\6\7"
LITTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
LOCAL_COPY = "If you have a copy, set dataset.source in params.yaml to its archive or folder."


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def absolute_source(source: str) -> str:
    return source if is_url(source) else str(Path(source).expanduser().resolve())


def location_of(source: str) -> str:
    """A digest, so that a model does not give away its owner's paths."""
    return digest_of(absolute_source(source))[:16]


def is_archive(source: str) -> bool:
    path = Path(source).expanduser()
    plain = path.is_dir() or path.suffix.lower() in MANIFEST_SUFFIXES | SUFFIXES | VIDEO_SUFFIXES
    return is_url(source) or not plain


def is_at_hand(source: str, cache: Path) -> bool:
    """Whether it can be read without a download."""
    return (_downloaded(source, cache) if is_url(source) else Path(source).expanduser()).exists()


def locate(source: str, cache: Path, md5: str | None = None, keep_earlier: bool = False) -> Path:
    """The folder, manifest or image that `source` stands for.

    An archive is unpacked in `cache`, in place of the one before unless `keep_earlier`.
    """
    path = _download(source, cache, md5) if is_url(source) else Path(source).expanduser()
    if not path.exists():
        raise ReidError(f"The source {path} does not exist. Name a folder, an archive or a URL.")
    if not is_archive(source):
        return path
    if path.suffix.lower() in (".xls", ".ods"):
        raise ReidError(f"{path} is a workbook. Save the manifest as CSV or .xlsx.")
    folder = cache / "unpacked" / file_digest(path)[:16]
    if not folder.exists():
        if not keep_earlier:
            shutil.rmtree(folder.parent, ignore_errors=True)
        with atomic(folder) as partial:
            partial.mkdir()
            _unpack(path, partial)
    return folder


def files_under(root: Path) -> list[PurePosixPath]:
    """Sorted relative paths, without what operating systems and archivers leave behind."""
    found: list[str] = []
    for folder, folders, names in os.walk(root, onerror=_raise, followlinks=True):
        folders[:] = [
            name
            for name in folders
            if not name.startswith(".")
            and name not in LITTER
            and not _leads_back(Path(folder, name))
        ]
        prefix = Path(folder).relative_to(root).as_posix()
        found += [f"{prefix}/{name}" for name in names if not name.startswith(".")]
    return [PurePosixPath(name) for name in sorted(found)]


def _leads_back(folder: Path) -> bool:
    """A link back up never ends."""
    return folder.is_symlink() and folder.parent.resolve().is_relative_to(folder.resolve())


def images_among(files: Iterable[PurePosixPath]) -> list[PurePosixPath]:
    return [file for file in files if file.suffix.lower() in SUFFIXES]


def find_folder(root: Path, children: Iterable[str], title: str) -> Path:
    """The one folder, at any depth, that holds all of `children`."""
    wanted, found = set(children), []
    for folder, folders, names in os.walk(root, followlinks=True):
        folders[:] = sorted(set(folders) - LITTER)
        if wanted <= {*folders, *names}:
            found.append(Path(folder))
            folders.clear()
    if len(found) == 1:
        return found[0]
    cause = f"{len(found)} folders in it hold" if found else "no folder in it holds"
    raise ReidError(
        f"The source is not one copy of {title}: {cause} {', '.join(sorted(wanted))}. "
        f"Set dataset.source to a copy of {title}, or change dataset.name."
    )


def _raise(error: OSError) -> None:
    raise error


def _downloaded(url: str, cache: Path) -> Path:
    return cache / "downloads" / digest_of(url)[:16]


def _download(url: str, cache: Path, md5: str | None) -> Path:
    import gdown
    import requests

    target = _downloaded(url, cache)
    if target.exists():
        return target
    log.info("downloading %s", url)
    with atomic(target) as partial:
        checksum = hashlib.md5(usedforsecurity=False)
        try:  # gdown takes any URL, and answers Google Drive's question about large files.
            gdown.download(
                url, str(partial), quiet=True, use_cookies=False, hasher=checksum, timeout=60
            )
        except (gdown.DownloadError, requests.RequestException) as error:
            raise TransientError(f"{url} could not be downloaded: {error}\n{LOCAL_COPY}") from error
        if not (zipfile.is_zipfile(partial) or tarfile.is_tarfile(partial)):
            raise ReidError(f"{url} gave no archive, perhaps a login page. {LOCAL_COPY}")
        if md5 not in (None, checksum.hexdigest()):
            raise ReidError(f"{url} gave a file with the wrong checksum. {LOCAL_COPY}")
    return target


def _unpack(archive: Path, folder: Path) -> None:
    try:
        if tarfile.is_tarfile(archive):
            with tarfile.open(archive) as tar:
                _inspect(archive, ((member.name, member.size) for member in tar))
                tar.extractall(folder, filter="data")
        else:
            require_within(archive, _listed_entries(archive), 0)
            with zipfile.ZipFile(archive) as zipped:
                for entry in zipped.infolist():
                    entry.filename = entry.filename.replace("\\", "/")  # As PowerShell writes them.
                _inspect(archive, ((e.filename, e.file_size) for e in zipped.infolist()))
                zipped.extractall(folder, zipped.infolist())
    except (tarfile.TarError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ReidError(
            f"{archive} is not a zip or tar archive that can be unpacked ({error}). "
            "Fetch it again, or name an unpacked folder."
        ) from error


def _inspect(archive: Path, entries: Iterable[tuple[str, int]]) -> None:
    total = 0
    for count, (name, size) in enumerate(entries, 1):
        total += size
        if name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise ReidError(f"{archive} is refused: its entry {name} points outside the archive.")
        require_within(archive, count, total)


def _listed_entries(archive: Path) -> int:
    """From the record that ends a zip of over 65,535 entries. ZipFile would build them all."""
    with archive.open("rb") as file:
        file.seek(max(archive.stat().st_size - 2**17, 0))
        _, found, record = file.read().rpartition(ZIP64_END)
    # In a real record, the signature of its locator follows 52 bytes later.
    return (
        int.from_bytes(record[28:36], "little") if found and record[52:56] == ZIP64_LOCATOR else 0
    )


def require_within(archive: Path, entries: int, size: int) -> None:
    limit = min(MAX_ARCHIVE_BYTES, 2**30 + MAX_EXPANSION * archive.stat().st_size)
    if size > limit or entries > MAX_ARCHIVE_ENTRIES:
        raise ReidError(
            f"{archive} is past the limit of {limit / 2**30:.0f} GiB unpacked or "
            f"{MAX_ARCHIVE_ENTRIES:,} entries. If you trust it, unpack it and name the folder."
        )
