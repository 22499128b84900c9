"""Making a record of what an earlier release left in `data/`, which had no record."""

import time
from dataclasses import replace

import pandas as pd

from reid.data.datasets.base import Dataset
from reid.data.identities import read_identities
from reid.data.listing import Problem, is_erased
from reid.data.sources.manifest import read_manifest
from reid.data.sources.video.cropping import MANIFEST
from reid.data.sources.video.folder import cut_folders
from reid.data.splits import Split, is_reviewed
from reid.people.forgotten import ERASED_PREFIX
from reid.people.history import History
from reid.people.holding import held_out_images
from reid.record.intake import reading_settings
from reid.record.state import PREFIXED, Cut, Reading, Record, recorded
from reid.storage.digests import digest_of
from reid.storage.files import read_json
from reid.storage.tables import columns_of
from reid.workspace.paths import Workspace

# The image id of a crop that was cut from a video: the video's path, the track and the frame.
CROP = r".*\.\w+/\d+_\d{6,}\.jpg"


def earlier_record(space: Workspace, dataset: Dataset) -> tuple[Record, History]:
    """The labels that a reviewer gave are dropped, and come back from the decisions."""
    facts, rows = read_json(space.dataset), recorded(read_identities(space.identities))
    locations = facts.get("places") or dataset.locations
    prefixes = dict(zip(locations, dataset.prefixes, strict=False))
    parts = []
    for place, prefix in prefixes.items():
        own = rows[rows.image_id.str.startswith(prefix)]
        parts.append(own.assign(source=place, **{n: own[n].str[len(prefix) :] for n in PREFIXED}))
    rows, crops = recorded(pd.concat(parts)), _cached_crops(space)

    is_crop = rows.video.notna() & rows.image_id.str.fullmatch(CROP)
    boxes = dict(zip(_crop_names(crops), crops.box, strict=True))
    rows.loc[is_crop | is_reviewed(rows.person_id), ["person_id", "subset"]] = None
    cut, box = ("earlier " + rows.video).where(is_crop), _crop_names(rows).map(boxes)
    rows = recorded(rows.assign(cut=cut, box=box))
    videos = rows.video[is_crop].unique()
    cuts = {f"earlier {video}": Cut([video], time.time()) for video in videos}
    for video in _cached_videos(space) - set(videos):
        cuts[f"earlier {video}"] = Cut([video], time.time(), deleted=True)

    settings = reading_settings(dataset) if locations == dataset.locations else ""
    problems = [Problem("earlier", message) for message in facts["problems"]]
    reading = Reading(settings, prefixes, dataset.settings.layout, facts.get("ignored", []))
    reading = replace(reading, problems=problems, test_people=facts["test_people"])
    history = History()
    history = replace(history, lineage=history.lineage.remembering(_erased(crops)))
    if space.splits.exists() and not dataset.benchmark:
        history = history.holding(held_out_images(Split.read(space.splits).rows))
    return Record(rows, {place: [place] for place in prefixes}, cuts, reading), history


def _cached_crops(space: Workspace) -> pd.DataFrame:
    """Only the manifests beside a video's crops had their boxes."""
    listings = [
        read_manifest(folder / MANIFEST, folder, already_cropped=True).frame()
        for folder in cut_folders(space.shared("sources"))
        if (folder / MANIFEST).exists()
    ]
    return recorded(pd.concat([pd.DataFrame(columns=["path", "digest"]), *listings]))


def _cached_videos(space: Workspace) -> set[str]:
    """Those of which DVC's cache has crops. Some were deleted long ago, and must still expire."""
    videos = set()
    for file in space.home.glob(".dvc/cache/files/md5/*/*"):
        if {"image_id", "video"} <= set(columns_of(file)):
            rows = pd.read_parquet(file, columns=["image_id", "video"]).dropna().astype("str")
            names = rows.video[rows.image_id.str.fullmatch(CROP)].unique()
            videos |= {name.rpartition("/")[2] for name in names}
    return videos


def _crop_names(rows: pd.DataFrame) -> "pd.Series[str]":
    return rows.video + "/" + rows.image_id.str.replace(".*/", "", regex=True)


def _erased(crops: pd.DataFrame) -> pd.DataFrame:
    """The crops of forgotten people, each of which was overwritten with a note."""
    rows = crops.loc[list(map(is_erased, crops.path))]
    return recorded(rows.assign(digest=[ERASED_PREFIX + digest_of(name) for name in rows.image_id]))
