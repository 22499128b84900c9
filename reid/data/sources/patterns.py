"""Path patterns such as `{person}/{camera}/*`, which say what labels a file's path gives."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from reid.data.listing import Entry, Listing
from reid.data.sources.market_names import NAME
from reid.data.vocabulary import SUBSET_NAMES
from reid.errors import ReidError, suggestion

FIELDS = ("person", "camera", "track", "subset")
UNLABELLED = "**/*"
TOKEN = re.compile(r"(\{[^{}]*\}|\*\*/|\*)")


@dataclass(frozen=True)
class Scheme:
    """A benchmark's way to name files. `camera` is a pattern that takes the camera alone."""

    name: re.Pattern[str]
    camera: str


SCHEMES = {
    "market": Scheme(NAME, "*_c{camera:d}*"),
    "msmt17": Scheme(
        re.compile(r"(?P<person>\d{4})_\d{3}_(?P<camera>\d\d)_\d{4}[a-z]+_", re.I),
        "*_*_{camera:d}_*",
    ),
    "ltcc": Scheme(re.compile(r"(?P<person>\d+)_\d+_c(?P<camera>\d+)_", re.I), "*_c{camera:d}_*"),
    "mars": Scheme(
        re.compile(r"(?P<person>[\d-]{4})C(?P<camera>\d)T(?P<track>\d+)F\d+", re.I),
        "*c{camera:d}t*",
    ),
}


class Layout:
    """A scheme's name, or patterns joined by `|`, of which the first that fits a path counts."""

    def __init__(self, text: str) -> None:
        self.text = text
        patterns = [] if text in SCHEMES else [part.strip() for part in text.split("|")]
        self._patterns = [_compile(pattern) for pattern in patterns]
        # Beside a person's camera folders there may be images whose camera is not known.
        self._loose = [
            _compile(pattern.replace("{person}/{camera}/", "{person}/"))
            for pattern in patterns
            if "{person}/{camera}/" in pattern
        ]

    def labels(self, path: str, loosely: bool = False) -> dict[str, str] | None:
        """The fields that the path gives, or None if it does not fit."""
        if self.text in SCHEMES:
            *folders, name = path.split("/")
            found = SCHEMES[self.text].name.match(name)
            subsets = [{"subset": f} for f in folders if f.lower() in SUBSET_NAMES] or [{}]
            return found.groupdict() | subsets[-1] if found else None
        for pattern in self._patterns + (self._loose if loosely else []):
            if found := pattern.fullmatch(path):
                return found.groupdict()
        return None

    def read(self, root: Path, images: Sequence[PurePosixPath]) -> Listing:
        """The images' entries. Those that do not fit are the listing's `misfits`."""
        # macOS spells accents in file names apart from their letters.
        paths = [unicodedata.normalize("NFC", str(file)) for file in images]
        options = [[path.split("/", n)[-1] for path in paths] for n in range(wrappers(paths) + 1)]
        if len(options) > 1:
            paths = max(options, key=lambda option: sum(self.labels(p) is not None for p in option))
        listing = Listing([], layout=self.text, ignored=self._unused_levels(paths))
        for file, path in zip(images, paths, strict=True):
            labels = self.labels(path, loosely=True)
            if labels is None:
                listing.misfits.append(Entry(root / file, path))
                continue
            person, camera, track, subset = map(labels.get, FIELDS)
            subset = subset and SUBSET_NAMES[subset.lower()]
            listing.entries.append(Entry(root / file, path, person, camera, track, subset))
        _set_aside_foreign_folders(listing)
        _train_on_validation_images_of_training_people(listing)
        if any(entry.subset == "query" for entry in listing.entries):
            listing.entries = [
                entry._replace(subset="gallery") if entry.subset == "test" else entry
                for entry in listing.entries
            ]
        return listing

    def _unused_levels(self, paths: Sequence[str]) -> list[str]:
        """The folder levels that tell files apart, and give no label."""
        parts = self.text.split("|")[0].strip().split("/")[:-1]
        folders = {tuple(path.split("/")[:-1]) for path in paths}
        notes = []
        for level in range(max(map(len, folders), default=0)):
            names = sorted({own[level] for own in folders if len(own) > level})
            if self.text in SCHEMES:
                unused = any(name.lower() not in SUBSET_NAMES for name in names)
            else:
                spanned = "**" in parts[: level + 1]
                unused = spanned or (level < len(parts) and "{" not in parts[level])
            if unused and len(names) > 1:
                notes.append(f"folder level {level + 1}: {len(names)} names, such as {names[0]}")
        return notes


def wrappers(paths: Sequence[str]) -> int:
    """How many folders, one inside the other, hold all of the files."""
    count = 0
    for names in zip(*{tuple(path.split("/")[:-1]) for path in paths}, strict=False):
        if len(set(names)) > 1:
            break
        count += 1
    return count


def _compile(pattern: str) -> re.Pattern[str]:
    pieces = TOKEN.split(pattern.replace("\\", "/").removeprefix("./"))
    if len(pieces) == 1 or any("{" in text or "}" in text for text in pieces[::2]):
        raise ReidError(
            f"The layout {pattern} is not a pattern such as {{person}}/{{camera}}/*, nor one of "
            f"{', '.join(SCHEMES)}.{suggestion(pattern, SCHEMES)}"
        )
    expression, seen = "", set[str]()
    for number, piece in enumerate(pieces):
        field, _, kind = piece[1:-1].partition(":")
        if number % 2 == 0:
            expression += re.escape(piece)
        elif piece.startswith("*"):
            expression += "[^/]*?" if piece == "*" else "(?:.*/)?"
        elif field not in FIELDS or kind not in ("", "d") or field in seen:
            raise ReidError(
                f"The layout {pattern} cannot have {piece}.{suggestion(field, set(FIELDS) - seen)} "
                f"It may have each of {', '.join(FIELDS)} once, with :d for digits."
            )
        else:
            seen.add(field)
            text = "|".join(SUBSET_NAMES) if field == "subset" else r"\d+" if kind else "[^/]+?"
            expression += f"(?P<{field}>{text})"
    return re.compile(expression, re.IGNORECASE)


def _train_on_validation_images_of_training_people(listing: Listing) -> None:
    """Some datasets hold out images for a classifier's validation, where re-ID needs people."""
    training, validation = (
        {entry.person_id for entry in listing.entries if entry.subset == subset}
        for subset in ("train", "validation")
    )
    if validation and validation <= training - {None}:
        listing.notes.append("The validation folder shows training people, so it is trained on.")
        listing.entries = [
            entry._replace(subset="train") if entry.subset == "validation" else entry
            for entry in listing.entries
        ]


def _set_aside_foreign_folders(listing: Listing) -> None:
    """`new/p51/1.png` has the shape of `p1/cam1/1.png`, but none of its "cameras" sees another."""
    cameras: dict[str | None, set[str]] = {}
    people: dict[str, set[str | None]] = {}
    for entry in listing.entries:
        if entry.camera_id:
            cameras.setdefault(entry.person_id, set()).add(entry.camera_id)
            people.setdefault(entry.camera_id, set()).add(entry.person_id)
    alone = {p for p, own in cameras.items() if all(len(people[camera]) == 1 for camera in own)}
    foreign = {person for person in alone if len(cameras[person]) > 1}
    if 10 * len(alone) < len(cameras):
        listing.misfits += [Entry(*e[:2]) for e in listing.entries if e.person_id in foreign]
        listing.entries = [e for e in listing.entries if e.person_id not in foreign]
