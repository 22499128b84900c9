"""A site of drawn video, run through the library, which knows who each crop truly shows."""

import itertools
import os
import time
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq

from reid.data.splits import Split, hash_fraction
from reid.people.decisions import references
from reid.record.archive import Archive
from reid.review.queue import ReviewQueue
from reid.settings.loading import read_changes, resolve
from reid.settings.writing import render_params
from reid.storage.digests import file_digest
from reid.tasks import crop, download, split
from reid.tasks.plans import CropPlan, DownloadPlan, SplitPlan
from reid.workspace.init import init_workspace
from reid.workspace.paths import Workspace
from tests.videos import FRAMES_EACH, scene, write_boxes, write_video
from tests.workspaces import TINY

CAMERAS = ("door", "hall")


def moment(days_ago, reserved):
    """The start of a block of footage that is reserved, or of one that is not."""
    hour = int(time.time() // 3600 - 24 * days_ago)
    block = int(6 * hash_fraction(str(hour), "footage"))
    return 3600 * hour + 600 * (block if reserved else (block + 3) % 6)


def aged(*files):
    for file in files:
        os.utime(file, (time.time() - 60,) * 2)


def take_in(workspace):
    """The stages up to `split`, without DVC."""
    settings = resolve(read_changes(workspace.params))
    source = {"dataset": settings.dataset, "video": settings.video}
    crop.run(CropPlan(**source), workspace)
    download.run(DownloadPlan(**source), workspace)
    split.run(SplitPlan(dataset=settings.dataset), workspace)
    return Split.read(workspace.splits).rows


def images_under(folder):
    """The digest of every picture, and of every row of a table, in any file."""
    found = set()
    for file in filter(Path.is_file, [folder, *folder.rglob("*")]):
        with file.open("rb") as opened:
            start = opened.read(4)
        if start.startswith(b"\xff\xd8"):
            found.add(file_digest(file))
        elif start == b"PAR1" and "digest" in pq.read_schema(file).names:
            found.update(pq.read_table(file, columns=["digest"])["digest"].to_pylist())
    return found


def killed(work, writes):
    """Does `work` in a process that dies without a word before so many files have been renamed."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9
    try:
        replace, count = os.replace, itertools.count(1)
        os.replace = lambda *paths: os._exit(9) if next(count) == writes else replace(*paths)
        work()
    finally:
        os._exit(0)


class Site:
    """A true track is a pair of a person's number and a camera. Each person comes on one day."""

    def __init__(self, base, changes=None):
        self.source, self.videos, self.truth_of, self.people = base / "cameras", {}, {}, 0
        self.source.mkdir(parents=True)
        source = {"name": "custom", "source": str(self.source), "layout": "video"}
        settings = {f"dataset.{key}": value for key, value in source.items()}
        settings |= {**TINY, "video.crops_per_track": 3, **(changes or {})}
        self.workspace = init_workspace(base / "site", settings)

    def set(self, changes):
        params = self.workspace.params
        params.write_text(render_params(read_changes(params) | changes), "utf-8")

    def film(self, days_ago, reserved=False, count=4):
        """Returns the name that the two cameras' videos share."""
        start = datetime.fromtimestamp(moment(days_ago, reserved), UTC)
        name, first = f"{start:%Y-%m-%d_%H-%M-%S}", self.people
        self.people += count
        for number, camera in enumerate(CAMERAS):
            frames, boxes, who = scene(range(first, self.people), number)
            video = write_video(self.source / camera / f"{name}.mp4", frames)
            aged(video, write_boxes(video.with_suffix(".txt"), boxes))
            self.videos[camera, name] = boxes, who
        return name

    def delete(self, name):
        for file in self.source.glob(f"*/{name}.*"):
            file.unlink()

    def track_anew(self, shift, renamed):
        """The boxes move by `shift` pixels, and `renamed` gives a frame's track its new id."""
        for (camera, name), (boxes, _) in self.videos.items():
            if (file := self.source / camera / f"{name}.txt").exists():
                moved = [[f, renamed(f, n), x + shift, y + shift, *r] for f, n, x, y, *r in boxes]
                aged(write_boxes(file, moved))

    def tracks_in(self, name):
        return {(int(person), c) for c in CAMERAS for person in self.videos[c, name][1].values()}

    def take_in(self):
        rows = take_in(self.workspace)
        self.recorded()
        return rows

    def recorded(self):
        """The record's rows, whose true tracks are noted, by where and when each was cut."""
        rows = Archive(self.workspace).record().rows
        for image_id, digest, box in zip(rows.image_id, rows.digest, rows.box, strict=True):
            camera, video, file = image_id.split("/")
            pair, lane = (int(file[-10:-4]) - 1) // FRAMES_EACH, int(box.split(",")[0]) > 100
            who = self.videos[camera, video.removesuffix(".mp4")][1]
            self.truth_of[digest] = int(who[2 * pair + lane + 1]), camera
        return rows

    def truth(self, rows):
        return pd.Series([self.truth_of[digest] for digest in rows.digest], rows.index, object)

    def rows_of(self, track, rows=None):
        rows = self.recorded() if rows is None else rows
        return rows[[truth == track for truth in self.truth(rows)]]

    def decide(self, decision, first, second):
        images = [references(self.rows_of(track)).iloc[0] for track in (first, second)]
        return ReviewQueue(self.workspace).decide(decision, *images, False)

    def link(self, person):
        return self.decide("same", *((person, camera) for camera in CAMERAS))

    def move_to(self, folder):
        self.workspace = Workspace(folder)
