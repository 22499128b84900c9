"""Market-1501's file names and folders, which other datasets borrow."""

import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath

from reid.data.listing import Entry, Listing, Problem
from reid.data.sources.archives import files_under, find_folder, images_among

NAME = re.compile(r"(?P<person>[^_]+)_c(?P<camera>\d+)(s\d+)?[_. ]", re.IGNORECASE)
FOLDERS = {"bounding_box_train": "train", "query": "query", "bounding_box_test": "gallery"}


def scan_folders(root: Path, title: str, folders: Collection[str] = tuple(FOLDERS)) -> Listing:
    root = find_folder(root, folders, title)
    files = [
        PurePosixPath(folder, file) for folder in folders for file in files_under(root / folder)
    ]
    listing = scan_names(root, images_among(files))
    listing.entries = [
        e._replace(subset=FOLDERS[e.image_id.split("/")[0]]) for e in listing.entries
    ]
    return listing


def scan_names(root: Path, files: list[PurePosixPath]) -> Listing:
    """Labels from names such as 0002_c1s1_000451_03.jpg."""
    listing = Listing([])
    for file in files:
        if name := NAME.match(file.name):
            listing.entries.append(Entry(root / file, str(file), name["person"], name["camera"]))
        else:
            message = f"{file}: its name is not like 0002_c1s1_000451_03.jpg"
            listing.problems.append(Problem("broken", message))
    return listing
