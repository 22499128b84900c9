"""The gallery that is served. It follows its file, the reviews and the champion."""

import logging
import threading
from pathlib import Path

from reid.errors import explain
from reid.record.archive import Archive
from reid.retention.watching import catch_up
from reid.search import gallery_files
from reid.search.gallery import LoadedGallery
from reid.search.own_gallery import pictures_of, update_gallery, wanted_model
from reid.search.stored_groups import groups_file
from reid.tracking.store import Store
from reid.tracking.uris import CHAMPION, pinned, version_in
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)
LOOK_SECONDS, RETRY_SECONDS = 2, 30


class ServedGallery:
    """`current` is replaced only once its successor is ready, so there is no gap in service."""

    def __init__(self, workspace: Workspace, path: Path, device: str) -> None:
        self.workspace, self.path, self.device = workspace, path, device
        self.notice = ""
        self._stamp = self._file_stamp()
        self.current = self._load(None)

    def follow(self, stopping: threading.Event) -> None:
        pause = LOOK_SECONDS
        while not stopping.wait(pause):
            try:
                self._catch_up()
                self.notice, pause = "", LOOK_SECONDS
            except Exception as error:  # The gallery that is loaded goes on serving.
                self.notice = f"The gallery is not up to date: {explain(error) or repr(error)}"
                log.warning("%s", self.notice)
                pause = RETRY_SECONDS

    def _catch_up(self) -> None:
        """A gallery of a model folder or of an ONNX file was chosen by hand, and stays on that."""
        catch_up(self.workspace)
        self._reload_if_changed()
        if "record" in self.current.table.notes:
            self._follow_record()
        elif version_in(self.current.uri) is not None:
            self._follow_champion()
        self._reload_if_changed()

    def _follow_record(self) -> None:
        model = wanted_model(self.workspace) or self.current.uri
        taken_in = self.current.table.notes["record"] != Archive(self.workspace).state
        if taken_in or model != self.current.uri:
            self.notice = f"Bringing the gallery up to date, on {model}."
            update_gallery(self.workspace, self.device, model)

    def _follow_champion(self) -> None:
        if (champion := pinned(Store(self.workspace), CHAMPION)) != self.current.uri:
            self.notice = f"Moving to the new champion, {champion}."
            log.info("%s", self.notice)
            gallery_files.reembed_gallery(self.workspace, self.path, champion, self.device)

    def _reload_if_changed(self) -> None:
        if (stamp := self._file_stamp()) != self._stamp:
            self.current, self._stamp = self._load(self.current), stamp

    def _file_stamp(self) -> list[tuple[int, int]]:
        watched = [self.path, groups_file(self.path), *self.workspace.decision_logs]
        files = filter(Path.exists, watched)
        return [(status.st_ino, status.st_mtime_ns) for status in map(Path.stat, files)]

    def _load(self, before: LoadedGallery | None) -> LoadedGallery:
        table = gallery_files.open_gallery(self.workspace, self.path)
        if before is not None and before.model.card.digest == table.model["digest"]:
            model = before.model
        else:
            model = gallery_files.model_of(self.workspace, self.path, table, None, self.device)
        return LoadedGallery(table, model, files=pictures_of(table, self.path))
