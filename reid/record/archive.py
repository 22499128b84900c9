"""Where a workspace keeps its record, and how that meets the copy that DVC versions.

The record itself is not DVC's, so no checkout can take from it. Each run leaves a snapshot in
`data/`, whose images are hard links. A snapshot that came from elsewhere, by a pull or a checkout,
is merged back in.
"""

import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from filelock import FileLock

from reid.data.datasets import open_dataset
from reid.data.datasets.base import Dataset
from reid.data.image_table import ImageTable
from reid.data.listing import erase_copies, stamps_of
from reid.data.sources.video.folder import ReadOptions, cut_folders
from reid.people.decisions import append_decisions, read_decisions, write_decisions
from reid.people.history import History
from reid.people.identifying import described
from reid.record.intake import Intake, Past, is_fatal, reading_settings, take_in, without_forgotten
from reid.record.state import Record
from reid.record.upgrading import earlier_record
from reid.settings.loading import read_changes, resolve
from reid.storage.files import link_folder, link_or_copy, write_text
from reid.storage.tables import among, read_header, write_frame
from reid.workspace.init import anchored
from reid.workspace.paths import Workspace
from reid.workspace.privacy import close_like

ROWS = "rows.parquet"
STAMP = ["path", "size", "mtime_ns", "digest"]


def home_dataset(workspace: Workspace) -> Dataset:
    """As the params.yaml of the workspace, or of its home, has it."""
    settings = resolve(anchored(read_changes(Workspace(workspace.home).params), workspace.home))
    return open_dataset(settings.dataset, ReadOptions(settings.video))


@dataclass(frozen=True)
class Archive:
    """`apart` is for a study of other data than its home's, which then has a record of its own."""

    workspace: Workspace
    apart: bool = False

    @classmethod
    def of(cls, workspace: Workspace, dataset: Dataset) -> "Archive":
        if workspace != workspace.study:
            return cls(workspace)
        ours, homes = (
            (reading_settings(one), one.locations, one.settings.keep_days)
            for one in (dataset, home_dataset(workspace))
        )
        return cls(workspace, apart=ours != homes)

    @property
    def folder(self) -> Path:
        return self.workspace.root / ".reid/record" if self.apart else self.workspace.record

    @property
    def retired(self) -> Path:
        return self.folder / "retired.parquet"

    @property
    def cache(self) -> Path:
        return self.workspace.shared("sources")

    @property
    def lock(self) -> FileLock:
        return FileLock(self.folder.with_suffix(".lock"), is_singleton=True)

    @property
    def state(self) -> str | None:
        """It changes whenever the record does."""
        return _state(self.folder)

    def images(self) -> ImageTable:
        return ImageTable(self.folder / "images")

    def record(self) -> Record:
        return Record.read(self.folder / ROWS)

    def history(self) -> History:
        history = History.read(self.workspace.decision_logs, self.workspace.review)
        if not self.apart:
            return history
        return replace(history, lineage=history.lineage | History.read([], self.folder).lineage)

    def files(self) -> pd.DataFrame:
        """The STAMP of each file of the source that was read last."""
        path = self.folder / "files.parquet"
        return pd.read_parquet(path) if path.exists() else pd.DataFrame(columns=STAMP, dtype="str")

    def past(self) -> Past:
        history = self.history()
        if self.apart:  # The study may crop its home's videos in another way.
            rows = Archive(self.workspace).record().rows
            history = replace(history, lineage=history.lineage.remembering(rows[rows.cut.notna()]))
        return Past(self.record(), history, stamps_of(self.files()))

    def take_in(self, dataset: Dataset) -> Intake:
        """Bring the record up to date. A source with a fatal problem changes nothing in it."""
        with self.lock:
            self.merge_snapshot(dataset)
            intake = take_in(dataset, self.cache, self.past())
            if intake.read is not None and not dataset.benchmark:
                files, ours = map(str, [*intake.read.path, *intake.files]), f"{self.cache}/"
                close_like(self.workspace, (file for file in files if not file.startswith(ours)))
            if not is_fatal(intake.record.reading.problems):
                self.store(intake.record, intake.history, intake.read)
        return intake

    def store(self, record: Record, history: History, read: pd.DataFrame | None = None) -> None:
        """In an order in which a kill leaves no row without its image, and no crop unaccounted."""
        images = self.images()
        history.write(self.folder if self.apart else self.workspace.review)
        if read is not None:
            wanted = among(read.digest, record.rows.digest)
            erase_copies(read.path[~wanted], self.cache)
            images.add(read := read[wanted])
        self._retire(record)
        record.write(self.folder / ROWS)
        images.retain(record.rows.digest)
        files = self.files() if read is None else read[read.cut.isna()][STAMP]
        files = files[among(files.digest, record.rows.digest)]
        write_frame(self.folder / "files.parquet", files.astype({"path": "str"}), {})
        for folder in cut_folders(self.cache) if read is not None else ():
            shutil.rmtree(folder)

    def holds_more_than(self, record: Record) -> bool:
        """Whether images or files' stamps have outlived their rows, as after a kill in `store`."""
        stored = (self.images().index.digest, self.files().digest)
        return not all(among(digests, record.rows.digest).all() for digests in stored)

    def _retire(self, record: Record) -> None:
        """DVC's cache may keep an image that leaves the record. Its labels say when it must go."""
        before = self.record().rows
        if len(gone := before[~among(before.digest, record.rows.digest)]):
            earlier = [pd.read_parquet(self.retired)] if self.retired.exists() else []
            write_frame(self.retired, pd.concat([*earlier, gone]).drop_duplicates("digest"), {})

    def write_snapshot(self) -> None:
        """Into the workspace's `data/`."""
        space, history = self.workspace, self.history()
        with self.lock:
            link_folder(self.images().folder, space.images)
            history.write(space.snapshot)
            write_decisions(space.versioned_decisions, history.decisions)
            link_or_copy(self.folder / ROWS, space.snapshot / ROWS)
            if space.root == space.home:
                self.note_snapshot()

    def note_snapshot(self) -> None:
        """The home's snapshot, as it is now, has nothing that the record lacks."""
        write_text(self.folder / "snapshot", _state(Workspace(self.workspace.home).snapshot) or "")

    def merge_snapshot(self, dataset: Dataset) -> None:
        """Take over what a pull or a checkout has brought, or what an earlier release has left."""
        home, note = Workspace(self.workspace.home), self.folder / "snapshot"
        with self.lock:
            close_like(self.workspace, dataset.settings.local_sources)
            ours = {decision.id for decision in read_decisions([home.new_decisions])}
            pulled = read_decisions([home.versioned_decisions])
            append_decisions(home.new_decisions, (d for d in pulled if d.id not in ours))
            state = _state(home.snapshot)
            if self.apart:
                return
            if state and state != (note.read_text() if note.exists() else None):
                theirs = Record.read(home.snapshot / ROWS)
                self._merge(theirs, History.read([], home.snapshot), home)
                self.note_snapshot()
            elif not self.state:
                spaces = [s for s in (home, home.night) if s.dataset.exists() and s.images.exists()]
                for space in sorted(spaces, key=lambda space: space.dataset.stat().st_mtime):
                    if not _state(space.snapshot):
                        self._merge(*earlier_record(space, dataset), space)

    def _merge(self, theirs: Record, remembered: History, space: Workspace) -> None:
        ours, history, images = self.record(), self.history(), self.images()
        images.share(ImageTable(space.images))
        merged = ours.merged_with(theirs, among(theirs.rows.digest, images.index.digest))
        lineage = (history.lineage | remembered.lineage).following(ours.rows, merged.rows)
        history = replace(history.holding(remembered.held), lineage=lineage)
        merged, history, _ = without_forgotten(merged, history)
        self._describe_decisions(merged, history)
        self.store(merged, history)

    def _describe_decisions(self, record: Record, history: History) -> None:
        """A decision of format 1 names one image a side, and would go with it."""
        bare = [d for d in history.decisions if d.second and not d.images]
        # An earlier release's labels may be a reviewer's, so only tracks are sure to be a side.
        rows = record.current().assign(person_id=pd.Series(dtype="str"))
        fuller = (replace(described(decision, rows), about=[]) for decision in bare)
        append_decisions(self.workspace.new_decisions, fuller)


def _state(folder: Path) -> str | None:
    return read_header(folder / ROWS)["state"] if (folder / ROWS).exists() else None
