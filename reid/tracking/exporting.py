"""`nightly.export`: keeping the champion, as ONNX, where a tracker reads it."""

import logging
import shutil
from pathlib import Path

from reid.models.card import ModelCard
from reid.storage.digests import file_digest
from reid.storage.files import atomic, read_json, write_json
from reid.tracking.champions import Registry
from reid.tracking.store import Store
from reid.tracking.uris import model_folder, version_uri

log = logging.getLogger(__name__)


def export_champion(store: Store, place: str) -> None:
    """The file is replaced in one step, and only if it is not the champion's already."""
    registry, note = Registry(store), store.workspace.shared("exported.json")
    output = store.workspace.home / Path(place).expanduser()
    with registry.lock:
        if not (champion := registry.champion()):
            return
        written = read_json(note) if note.exists() and output.exists() else None
        if written and written == [champion, file_digest(output)]:
            return
        with model_folder(store, version_uri(champion)) as folder:
            _write(folder, output)
        write_json(note, [champion, file_digest(output)])
    log.info("version %d was written to %s", champion, output)


def _write(folder: Path, output: Path) -> None:
    if (card := ModelCard.read(folder)).kind == "onnx":
        with atomic(output) as partial:
            shutil.copyfile(card.require_weights(folder), partial)
        return
    from reid.models.deep.export import export_onnx

    export_onnx(folder, output, "float")
