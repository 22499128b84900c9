"""The layout of a source that declares none: the one sensible reading, or a refusal."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import permutations
from pathlib import Path, PurePosixPath

import pandas as pd

from reid.data.sources.patterns import SCHEMES, UNLABELLED, Layout, wrappers
from reid.data.times import date_in_path
from reid.data.vocabulary import SUBSET_NAMES
from reid.errors import ReidError

DATE = r"(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_T ]?\d.*)?|\d\d?[-_.]\d\d?[-_.](19|20)\d\d"
TESTED = ("query", "gallery", "test")
# Folders with such names are not people, whatever else they are.
ROLES = {
    "subset": "|".join(SUBSET_NAMES),
    "camera": r"(c|cam|camera|ch|channel)[-_ ]?\d\d?|(cam|camera)([-_ ].+|\d+|[a-z])",
    "track": r"(track|tracklet)[-_ ]?\d+",
    "date": rf"{DATE}|day[-_ ]?\d+",
}
MOST = 0.8
DAY_NAMES = "mon|tue|wed|thu|fri|sat|sun|(mon|tues|wednes|thurs|fri|satur|sun)day"
# What stands before a date in a recording's name, as in ch01_20260302081500.
BEFORE_A_DATE = re.compile(r"(?P<camera>.+?)(?P<mark>[-_ ])20\d\d[-_.]?[01]\d[-_.]?[0-3]\d")
NO_CAMERA = "vid|video|rec|record|recording|clip|img|mov|capture|output"
MOST_OF_A_LONE_PERSON = 200


def guess_layout(root: Path, images: Sequence[PurePosixPath]) -> str:
    scheme, names = _name_scheme(images)
    folders = _folders(images, by_name=names.person.nunique() > 1)
    names = names.loc[folders.index]
    roles = [_role(folders[level]) for level in folders]
    free = [level for level, role in enumerate(roles) if role is None]
    people = names.person.dropna()
    named = people.nunique() > 1 and not people.str.fullmatch(DATE).all()
    if roles == ["camera"] and all(re.fullmatch(r"\d{3}_\d+\.bmp", x.name) for x in images):
        return "{camera}/{person}_*"  # VIPeR.
    _refuse_subsets_at_two_depths(root, images)
    if not free:
        if scheme and not people.str.fullmatch(DATE).all():
            return scheme
        if {SUBSET_NAMES.get(name.lower()) for name in folders.stack()} & set(TESTED):
            raise ReidError(
                f"{root} has folders to test on, and its paths, such as {images[0]}, name nobody "
                "in a known way. Give a --layout such as '{subset}/{person}_*'. To train on all of "
                f"it without labels, use --layout '{UNLABELLED}'."
            )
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
        lone = folders[first].nunique() == 1 and len(images) > MOST_OF_A_LONE_PERSON
        if len(free) == 1 and not lone:
            return pattern(first)
        second, cameras_known = free[-1], scheme or "camera" in roles
        fewer = folders[second].nunique() < folders[first].nunique()
        if len(free) == 2 and fewer and not cameras_known:
            return pattern(first, second)

    # A level with one name is no label, as in a tracker's door/crops/0/17/5.jpg.
    varying = [level for level in free if folders[level].nunique() > 1]
    tracked = [_tracks_pattern(len(roles), varying)] if varying and varying != free else []
    free = varying or free
    candidates = tracked + [str(scheme)] * named + [pattern(level) for level in free]
    candidates += [pattern(person, camera) for person, camera in permutations(free, 2)]
    if len(roles) == 2 and roles[0] in (None, "camera"):
        candidates.append("{camera}/{track}/*")
    clash = _clash(folders[first], names.person) if named else ""
    raise ReidError(_refusal(root, images, candidates) + clash)


def guess_camera(root: Path, videos: Sequence[PurePosixPath]) -> str:
    """The pattern that gives each video's camera: a folder's name, or the start of its own."""
    depth = min(len(video.parts) for video in videos) - 1
    cameras: dict[str, pd.Series[str]] = {}
    dated = False
    for level in range(depth):
        names = pd.Series([video.parts[level] for video in videos], dtype="str")
        # Numbers below a date are its months, days and hours.
        if is_time_level(set(names)) or (dated and names.str.fullmatch(r"\d\d").all()):
            dated = True
        else:
            cameras[f"{'*/' * level}{{camera}}/**/*"] = names
    starts = [BEFORE_A_DATE.match(video.stem) for video in videos]
    if len(marks := {start and start["mark"] for start in starts}) == 1 and all(starts):
        names = pd.Series([start["camera"] for start in starts if start], dtype="str")
        repeats = any(
            _alike(names, x) and (x.nunique() > 1 or x[0] == names[0]) for x in cameras.values()
        )
        if not repeats and not names.str.fullmatch(NO_CAMERA, case=False).all():
            cameras[f"**/{{camera}}{marks.pop()}20*"] = names
    elif not depth and not any(date_in_path(video.stem) for video in videos):
        return "{camera}.*"
    # With one camera so far, it may be the innermost folder or the start of the names.
    folders = [pattern for pattern in cameras if not pattern.startswith("**")]
    varying = [pattern for pattern, names in cameras.items() if names.nunique() > 1]
    candidates = varying or [*folders[-1:], *(x for x in cameras if x not in folders)]
    called_so = [pattern for pattern in varying if _role(cameras[pattern]) == "camera"]
    if len(called_so) == 1:
        return called_so[0]
    if len(candidates) > 1:
        options = "".join(
            f"\n  {cameras[x].nunique()} cameras, such as {cameras[x][0]}: "
            f"--layout {shlex.quote(x)}"
            for x in candidates
        )
        raise ReidError(
            f"The paths in {root}, such as {videos[0]}, can be read in more than one way:"
            f"{options}\nChoose one, or set dataset.layout."
        )
    return next(iter(candidates), UNLABELLED)


def is_time_level(names: Collection[str]) -> bool:
    pattern = rf"{ROLES['date']}|{DAY_NAMES}|20\d\d([-_.]?[01]\d)?"
    return all(re.fullmatch(pattern, name, re.IGNORECASE) for name in names)


def _tracks_pattern(depth: int, varying: list[int]) -> str:
    fields = {varying[0] if len(varying) > 1 else 0: "{camera}/", varying[-1]: "{track}/"}
    return "".join(fields.get(level, "*/") for level in range(depth)) + "*"


def _refuse_subsets_at_two_depths(root: Path, images: Sequence[PurePosixPath]) -> None:
    """As in PRCC, whose train/051/A_1.jpg stands beside test/A/051/1.jpg."""
    skipped = wrappers([str(file) for file in images])
    shapes = Counter((file.parts[skipped].lower(), len(file.parts) - skipped) for file in images)
    depths = {SUBSET_NAMES.get(name): depth for (name, depth), _ in reversed(shapes.most_common())}
    if None not in depths and depths.get("train") == 3 and depths.get("test") == 4:
        layout = "{subset}/{camera}/{person}/* | {subset}/{person}/{camera}_* | {subset}/{person}/*"
        raise ReidError(_refusal(root, images, [layout]))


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
    folders_of = folders.groupby(names).unique()
    shared = folders_of[folders_of.map(len) > 1]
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
