"""Telling the three layouts of own data apart."""

import unicodedata
from pathlib import Path, PurePosixPath

from reid.data.custom.manifest import is_manifest, read_manifest
from reid.data.listing import Entry, Listing, Problem
from reid.data.market_layout import FOLDERS, NAME, scan_names
from reid.data.sources import MANIFEST_SUFFIXES, files_under, images_among
from reid.errors import ReidError

SUBSET_FOLDERS = {"train", "val", "validation", "test", "query", "gallery", *FOLDERS}
UNREAD_IMAGES = {".heic", ".heif", ".jxl"}


class UnlabelledError(ReidError):
    """The images are fine, but their layout does not say who is shown."""


def scan_source(source: Path) -> Listing:
    """Read a manifest if there is one, else Market-style names, else a folder for each person."""
    if source.is_file():
        return read_manifest(source)
    files = files_under(source)
    if manifest := find_manifest(source, files):
        return read_manifest(manifest)
    images = images_among(files) + [file for file in files if file.suffix.lower() in UNREAD_IMAGES]
    if not images:
        raise ReidError(f"{source} holds no images and no manifest. Check the path.")
    folders = _unwrapped(images)
    if _names_say_who(images, folders):
        return scan_names(source, images)
    return _scan_people(source, images, folders)


def find_manifest(root: Path, files: list[PurePosixPath]) -> Path | None:
    tables = [root / file for file in files if file.suffix.lower() in MANIFEST_SUFFIXES]
    manifests = [table for table in tables if is_manifest(table)]
    if len(manifests) > 1:
        names = ", ".join(str(path.relative_to(root)) for path in manifests)
        raise ReidError(f"{root} holds several manifests: {names}. Give one as the source.")
    return manifests[0] if manifests else None


def _unwrapped(images: list[PurePosixPath]) -> list[list[str]]:
    """Each image's folders, without those that wrap the whole dataset."""
    # macOS spells accents in file names apart from their letters.
    folders = [[unicodedata.normalize("NFC", name) for name in f.parts[:-1]] for f in images]
    while len({own[0] for own in folders if own}) == 1 and any(len(own) > 1 for own in folders):
        folders = [own[1:] for own in folders]
    return folders


def _names_say_who(images: list[PurePosixPath], folders: list[list[str]]) -> bool:
    """Market-style names do, unless there is also about one folder for each person.

    Then the folders win, because moving files is how people merge and rename ids.
    """
    names = [NAME.match(file.name) for file in images]
    pairs = {(n["person"], tuple(own[:1])) for n, own in zip(names, folders, strict=True) if n}
    people, tops = {person for person, _ in pairs}, {top for _, top in pairs}
    by_folder = len(tops) > 1 and (
        len(people) == 1 or len(pairs) < 1.5 * min(len(people), len(tops))
    )
    return 2 * names.count(None) < len(names) and not by_folder


def _scan_people(root: Path, images: list[PurePosixPath], folders: list[list[str]]) -> Listing:
    """PERSON/CAMERA/FILE, or PERSON/FILE with the camera in a Market-style name or unknown."""
    listing = Listing([])
    for file, own in zip(images, folders, strict=True):
        if len(own) in (1, 2):
            name = NAME.match(file.name)
            camera = own[1] if own[1:] else name["camera"] if name else None
            listing.entries.append(Entry(root / file, "/".join([*own, file.name]), own[0], camera))
        else:
            message = f"{file}: it is not in PERSON/ or PERSON/CAMERA/"
            listing.problems.append(Problem("broken", message))
    if not listing.entries:
        raise UnlabelledError(
            f"Nothing says who is shown in the images of {root}. Put them in a folder for each "
            "person, name them like 0002_c1s1_000451_03.jpg, or list them in a manifest."
        )
    if {str(entry.person_id).lower() for entry in listing.entries} <= SUBSET_FOLDERS:
        raise UnlabelledError(
            f"The folders in {root} are subsets, not people. Name one of them as the source, or "
            "write a manifest with a subset column."
        )
    return listing
