"""The gallery that is served. It follows its file, and the champion."""

import logging
import threading
from pathlib import Path

from reid.errors import explain
from reid.search import building, keeping
from reid.search.gallery import LoadedGallery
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
        self.current = self._load()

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
        self._reload_if_changed()
        if version_in(self.current.uri) is None:
            return
        if (champion := pinned(Store(self.workspace), CHAMPION)) != self.current.uri:
            self.notice = f"Moving to the new champion, {champion}."
            log.info("%s", self.notice)
            keeping.reembed_gallery(self.workspace, self.path, champion, self.device)
            self._reload_if_changed()

    def _reload_if_changed(self) -> None:
        if (stamp := self._file_stamp()) != self._stamp:
            self.current, self._stamp = self._load(), stamp

    def _file_stamp(self) -> tuple[int, int] | None:
        status = self.path.stat() if self.path.exists() else None
        return (status.st_ino, status.st_mtime_ns) if status else None

    def _load(self) -> LoadedGallery:
        table = building.read_gallery(self.path)
        return LoadedGallery(
            table, keeping.model_of(self.workspace, self.path, table, None, self.device)
        )
