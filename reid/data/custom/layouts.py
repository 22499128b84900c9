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
    if has_market_names(images):
        return scan_names(source, images)
    return _scan_people(source, images)


def find_manifest(root: Path, files: list[PurePosixPath]) -> Path | None:
    tables = [root / file for file in files if file.suffix.lower() in MANIFEST_SUFFIXES]
    manifests = [table for table in tables if is_manifest(table)]
    if len(manifests) > 1:
        names = ", ".join(str(path.relative_to(root)) for path in manifests)
        raise ReidError(f"{root} holds several manifests: {names}. Give one as the source.")
    return manifests[0] if manifests else None


def has_market_names(images: list[PurePosixPath]) -> bool:
    """Whether names say who is shown. In `alice/img_c1_5.jpg` they do not, and the folder does."""
    named = [(name["person"], f.parent) for f in images if (name := NAME.match(f.name))]
    people, folders = {person for person, _ in named}, {folder for _, folder in named}
    numbered = all(person.lstrip("-").isdecimal() for person in people)
    return 2 * len(named) > len(images) and (numbered or len(people) > len(folders))


def _scan_people(root: Path, images: list[PurePosixPath]) -> Listing:
    """PERSON/FILE or PERSON/CAMERA/FILE, below any folders that wrap the whole dataset."""
    paths, wrappers = [file.parts for file in images], 0
    while len({parts[wrappers] for parts in paths if len(parts) > wrappers + 1}) == 1 and any(
        len(parts) > wrappers + 2 for parts in paths
    ):
        wrappers += 1
    listing = Listing([])
    for file in images:
        # macOS spells accents in file names apart from their letters.
        folders = [unicodedata.normalize("NFC", name) for name in file.parts[wrappers:-1]]
        if len(folders) in (1, 2):
            name = "/".join([*folders, file.name])
            listing.entries.append(Entry(root / file, name, *folders))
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
