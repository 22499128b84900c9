"""Manifests, as people and spreadsheets save them."""

import re
from itertools import islice, zip_longest
from pathlib import Path

from reid.data.listing import Entry, Listing, Problem
from reid.data.sources.boxes import box_columns, cropped, is_cropped, read_box
from reid.data.sources.table_files import Rows, readings, require_known_encoding, tidy_label
from reid.data.times import read_time, time_text
from reid.data.tracks import FIRST_DATE
from reid.data.vocabulary import SUBSET_NAMES, SUBSETS, column_names
from reid.errors import ReidError, suggestion

MAX_TITLE_ROWS = 50
SPREADSHEET_DAYS, MOST_DAYS = (40_000, 55_000), 400  # From 2009 to 2050.
LONGEST_GAP = 3600
NAMES_SOMEBODY = r"(^|[^a-z])id$|name|who|subject|class|person|people"
COLUMNS = ("path", "person_id", "camera_id", "track_id", "subset")
TIMING = ("time", "video", "start")


def is_manifest(path: Path) -> bool:
    """Whether a table found in a folder is meant as a manifest."""
    if path.stem.lower() == "manifest" and path.suffix.lower() == ".csv":
        return True
    if path.suffix.lower() == ".txt" and path.stem.lower() != "manifest":
        return False
    return _find_header(path) is not None


def read_manifest(
    path: Path, cache: Path, already_cropped: bool = False, zone: str = "UTC"
) -> Listing:
    """With box columns, the entries are crops, which are kept in `cache`."""
    found = _find_header(path)
    if found is None:
        raise ReidError(
            f"{path} has no header row with the columns path and person_id. Add one. For "
            "unlabelled images, camera_id or track_id may stand in place of person_id."
        )
    require_known_encoding(path)
    header, rows = found
    names = column_names(header)
    box = box_columns(names)
    _check_header(path, header, names)
    listing = Listing([], layout="manifest")
    listing.ignored += [
        f"the column {cell} of {path.name}"
        for cell, name in zip(header, names, strict=True)
        if cell
        and name not in COLUMNS + TIMING + box
        and not (cell == "frame" and "video" in names)
    ]
    seen: dict[str, Entry] = {}
    for line, cells in rows:
        if not any(cells) or cells == header:
            continue
        where = f"{path.name}, row {line}"
        if any(cells[len(header) :]):
            message = f"{where}: it has {len(cells)} cells, and the header has {len(header)}"
            listing.problems.append(Problem("fatal", message))
            continue
        row = {name: cell or "" for name, cell in zip_longest(names, cells) if name}
        entry = _entry(path.parent, row)
        listing.files.add(entry.path)
        try:
            entry = _with_times(entry, row, zone)
            if box:
                corners = read_box(row, box)
                entry = entry._replace(box=",".join(map(str, corners)))
                if not already_cropped and not is_cropped(entry.path, corners):
                    name = f"{entry.image_id}#{entry.box}"
                    entry = entry._replace(path=cropped(entry.path, corners, cache), image_id=name)
        except ReidError as error:
            listing.problems.append(Problem("broken", f"{where}: {entry.image_id}: {error}"))
            continue
        if problem := _problem(where, entry, seen.get(entry.image_id, entry)):
            listing.problems.append(problem)
        else:
            seen[entry.image_id] = entry
    listing.entries += _tracks_by_day(list(seen.values()))
    if not {"video", "start"} & set(names):
        _refuse_spreadsheet_days(path, [e.time for e in listing.entries if e.time is not None])
    if "time" in names and (untimed := sum(entry.time is None for entry in listing.entries)):
        listing.ignored.append(
            f"{untimed} times in {path.name}, which are missing, ambiguous or not times"
        )
    return listing


def _tracks_by_day(entries: list[Entry]) -> list[Entry]:
    """A tracker that is started again gives its old ids to new people.

    So an id that comes back after a long gap is another track, and both get their date in front.
    """
    tracks: dict[tuple[str | None, str], list[tuple[float, int]]] = {}
    for number, entry in enumerate(entries):
        if entry.track_id and not entry.video and entry.time and entry.time > FIRST_DATE:
            tracks.setdefault((entry.camera_id, entry.track_id), []).append((entry.time, number))
    for (_, track), seen in tracks.items():
        days, last = {}, 0.0
        for time, number in sorted(seen):
            if time - last > LONGEST_GAP:
                day = time_text(time)[:10]
            days[number], last = day, time
        if len(set(days.values())) > 1:
            for number, day in days.items():
                entries[number] = entries[number]._replace(track_id=f"{day}/{track}")
    return entries


def _entry(folder: Path, row: dict[str, str]) -> Entry:
    file = Path(row["path"].replace("\\", "/"))
    person, camera, track, subset = (tidy_label(row.get(name, "")) for name in COLUMNS[1:])
    subset = subset and SUBSET_NAMES.get(subset.lower(), subset)
    if (video := tidy_label(row.get("video", ""))) and track:
        track = f"{video}/{track}"  # A tracker's ids start again in each video.
    return Entry(folder / file, file.as_posix(), person, camera, track, subset, None, video)


def _with_times(entry: Entry, row: dict[str, str], zone: str) -> Entry:
    """A column named time may hold anything, so what is not a time counts as unknown."""
    try:
        time = read_time(row["time"], zone)
        start = read_time(row["start"], zone) if row.get("start") else None
    except (KeyError, ReidError):
        return entry
    counts_from_start = start is not None and time < FIRST_DATE
    return entry._replace(time=time + (start or 0) if counts_from_start else time, start=start)


def _refuse_spreadsheet_days(path: Path, times: list[float]) -> None:
    """A spreadsheet that loses a date's format leaves its days since 1900, such as 46036.33."""
    first, last = SPREADSHEET_DAYS
    if times and first < min(times) and max(times) < last and max(times) - min(times) < MOST_DAYS:
        raise ReidError(
            f"The times in {path}, such as {times[0]:g}, may be a spreadsheet's days or a video's "
            "seconds. Save them as dates, or add a column video that names their recording."
        )


def _problem(where: str, entry: Entry, earlier: Entry) -> Problem | None:
    if entry.image_id == ".":
        return Problem("broken", f"{where}: its path is empty")
    if any(re.search("[\r\n]", label or "") for label in entry[1:6]):
        return Problem("fatal", f"{where}: a cell runs over several lines. Is a quote open?")
    if re.fullmatch(r"\d[.,]\d+E\+\d+", entry.person_id or "", re.IGNORECASE):
        cause = "a number that a spreadsheet has rounded. Save the column as text"
        return Problem("fatal", f"{where}: the person_id {entry.person_id} is {cause}")
    if entry.subset not in (None, *SUBSETS):
        return Problem("fatal", f"{where}: {entry.subset} is not one of {', '.join(SUBSETS)}")
    if earlier != entry:
        return Problem("fatal", f"{where}: {entry.image_id} is listed before with other labels")
    return None


def _check_header(path: Path, header: list[str], names: list[str | None]) -> None:
    for cell, name in zip(header, names, strict=True):
        if name and names.count(name) > 1:
            raise ReidError(f"{path} has two columns for {name}. Rename or remove one.")
        # Ignoring a misspelt camera column would silently change the protocol.
        missing = [column for column in COLUMNS if column not in names]
        if not name and (hint := suggestion(cell.lower(), missing, cutoff=0.75)):
            raise ReidError(f"{path} has the unknown column {cell}.{hint} Rename it.")
        for column, word in (("camera_id", "cam"), ("track_id", "track")):
            if not name and column in missing and re.search(rf"(^|[^a-z]){word}", cell.lower()):
                raise ReidError(
                    f"{path} has the unknown column {cell}. Did you mean {column}? Rename it."
                )
        if not name and "person_id" not in names and re.search(NAMES_SOMEBODY, cell.lower()):
            raise ReidError(
                f"{path} has no person_id. If the column {cell} says who is shown, rename it so. "
                "If the images are unlabelled, add an empty column person_id."
            )
        if "box" in cell.lower() and not box_columns(names):
            raise ReidError(
                f"{path} has the column {cell}. Give boxes as x, y, w, h or as x1, y1, x2, y2; "
                "or, if the images are cropped already, rename the column."
            )


def _find_header(path: Path) -> tuple[list[str], Rows] | None:
    """The first row that names a path and a label, in any reading, and the rows after it."""
    for rows in readings(path):
        for _, cells in islice(rows, MAX_TITLE_ROWS):
            names = set(column_names(cells))
            if "path" in names and names & {"person_id", "camera_id", "track_id"}:
                return cells, rows
    return None
