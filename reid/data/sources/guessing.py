"""The layout of a source that declares none: the one sensible reading, or a refusal."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path, PurePosixPath

import pandas as pd

from reid.data.sources.patterns import SCHEMES, UNLABELLED, Layout, wrappers
from reid.data.vocabulary import SUBSET_NAMES
from reid.errors import ReidError

DATE = r"(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_T ]?\d.*)?|\d\d?[-_.]\d\d?[-_.](19|20)\d\d"
# Folders with such names are not people, whatever else they are.
ROLES = {
    "subset": "|".join(SUBSET_NAMES),
    "camera": r"(c|cam|camera)[-_ ]?\d\d?|(cam|camera)([-_ ].+|\d+|[a-z])",
    "track": r"(track|tracklet)[-_ ]?\d+",
    "date": rf"{DATE}|day[-_ ]?\d+",
}
MOST = 0.8


def guess_layout(root: Path, images: Sequence[PurePosixPath]) -> str:
    scheme, names = _name_scheme(images)
    folders = _folders(images, by_name=names.person.nunique() > 1)
    names = names.loc[folders.index]
    roles = [_role(folders[level]) for level in folders]
    free = [level for level, role in enumerate(roles) if role is None]
    people = names.person.dropna()
    named = people.nunique() > 1 and not people.str.fullmatch(DATE).all()
    if not free:
        if scheme and not people.str.fullmatch(DATE).all():
            return scheme
        if roles == ["camera", "track"]:
            return "{camera}/{track}/*"
        if roles == ["track"]:
            return "{track}/*"
        return "{camera}/**/*" if roles[:1] == ["camera"] else UNLABELLED

    def pattern(person: int, camera: int | None = None) -> str:
        return _pattern(roles, person, camera, scheme, names)

    first = free[0]
    # Otherwise the top folders may be tracks, and those inside them the people.
    on_top = not any(_gathers(folders[level], folders[first], names.camera) for level in free[1:])
    if on_top and named:
        if _same_people(folders[first], names.person):
            return pattern(first, next((n for n in free if _alike(folders[n], names.camera)), None))
        if all(_alike(folders[level], names.camera) for level in free):
            return str(scheme)
    elif on_top and set(roles[:first]) <= {"subset"}:
        if len(free) == 1:
            return pattern(first)
        second, cameras_known = free[1], scheme or "camera" in roles
        fewer = folders[second].nunique() < folders[first].nunique()
        if len(free) == 2 and fewer and not cameras_known:
            return pattern(first, second)

    candidates = [str(scheme)] * named + [pattern(level) for level in free]
    candidates += [pattern(person, camera) for person, camera in permutations(free, 2)]
    if len(roles) == 2 and roles[0] in (None, "camera"):
        candidates.append("{camera}/{track}/*")
    clash = _clash(folders[first], names.person) if named else ""
    raise ReidError(_refusal(root, images, candidates) + clash)


def _name_scheme(images: Sequence[PurePosixPath]) -> tuple[str | None, pd.DataFrame]:
    """The scheme that most names follow, and each image's person and camera by it."""
    columns = ["person", "camera"]
    for name, scheme in SCHEMES.items():
        found = [scheme.name.match(file.name) for file in images]
        if 2 * found.count(None) < len(found):
            rows = [match.group(*columns) if match else (None, None) for match in found]
            return name, pd.DataFrame(rows, columns=columns, dtype="str")
    return None, pd.DataFrame(index=range(len(images)), columns=columns, dtype="str")


def _folders(images: Sequence[PurePosixPath], by_name: bool) -> pd.DataFrame:
    """A column for each folder level, and a row for each image at the usual depth."""
    depth = Counter(len(file.parts) - 1 for file in images).most_common(1)[0][0]
    usual = {n: file for n, file in enumerate(images) if len(file.parts) - 1 == depth}
    skipped = wrappers([str(file) for file in images])
    if skipped == depth > 0 and len(usual) == len(images) and not by_name:
        skipped -= 1  # A folder that holds the images themselves may be one person's.
    rows = [file.parts[skipped:-1] for file in usual.values()]
    return pd.DataFrame(rows, index=list(usual), dtype="str")


def _role(names: "pd.Series[str]") -> str | None:
    for role, pattern in ROLES.items():
        if all(re.fullmatch(pattern, name, re.IGNORECASE) for name in names.unique()):
            return role
    return None


def _pattern(
    roles: list[str | None],
    person: int,
    camera: int | None,
    scheme: str | None,
    names: pd.DataFrame,
) -> str:
    """With the person and the camera at these levels, and the others as their names suggest."""
    fields = {person: "person"} | ({} if camera is None else {camera: "camera"})
    for level, role in enumerate(roles):
        # Below a person, a date or any other folder parts their images as a track does.
        role = role if role in ("subset", "camera") else "track" if level > person else None
        if role and level not in fields and role not in fields.values():
            fields[level] = role
    path = "".join(f"{{{fields[n]}}}/" if n in fields else "*/" for n in range(len(roles)))
    if not scheme or "camera" in fields.values():
        return f"{path}*"
    by_name = path + SCHEMES[scheme].camera
    return by_name if names.camera.notna().all() else f"{by_name} | {path}*"


def _alike(first: "pd.Series[str]", second: "pd.Series[str]") -> bool:
    """Whether the two labels group the images in the same way."""
    pairs = pd.DataFrame({"first": first, "second": second}).dropna().drop_duplicates()
    return not pairs.empty and pairs["first"].is_unique and pairs["second"].is_unique


def _gathers(inner: "pd.Series[str]", outer: "pd.Series[str]", cameras: "pd.Series[str]") -> bool:
    """Whether each outer folder holds one inner name, which it may share with other folders."""
    one_each = inner.groupby(outer).nunique().max() == 1
    return bool(one_each and 1 < inner.nunique() < outer.nunique() and not _alike(inner, cameras))


def _same_people(folders: "pd.Series[str]", names: "pd.Series[str]") -> bool:
    """Whether the folders are the names' people, but for a few that somebody has corrected."""
    pairs = pd.DataFrame({"folder": folders, "name": names}).dropna().drop_duplicates()
    if (pairs.folder == pairs.name).sum() >= MOST * pairs.folder.nunique():
        return True
    return pairs.name.is_unique and pairs.folder.nunique() >= MOST * len(pairs)


def _clash(folders: "pd.Series[str]", names: "pd.Series[str]") -> str:
    places = folders.groupby(names).unique()
    shared = places[places.map(len) > 1]
    if shared.empty:
        return ""
    return (
        f"\n{len(shared)} ids are in several folders, such as {shared.index[0]} in "
        f"{' and '.join(shared.iloc[0][:2])}. If those are different people, list the folders as "
        "several sources."
    )


def _refusal(root: Path, images: Sequence[PurePosixPath], candidates: list[str]) -> str:
    lines = [f"The paths in {root}, such as {images[0]}, can be read in more than one way:"]
    for text in dict.fromkeys(candidates):
        entries = Layout(text).read(root, images).entries
        people = {entry.person_id for entry in entries} - {None}
        cameras = {entry.camera_id for entry in entries} - {None}
        counts = f"{len(people)} people, {len(cameras)} cameras, {len(entries)} images"
        lines.append(f"  {counts}: --layout {shlex.quote(text)}")
    lines.append(
        "Choose one, or set dataset.layout. A {person} must be the same person wherever that id "
        f"stands. To do without labels, use --layout '{UNLABELLED}'."
    )
    return "\n".join(lines)
