"""From a source to a model folder in one call, for a notebook."""

import tempfile
from pathlib import Path

from reid.data.datasets import open_dataset
from reid.data.sources.video.folder import ReadOptions
from reid.errors import ReidError
from reid.models.card import on_network_of
from reid.record.intake import take_in
from reid.record.splitting import make_split
from reid.settings.loading import resolve
from reid.settings.recipes import Changes
from reid.storage.files import atomic
from reid.training.fit import Examples, fit


def fit_source(changes: Changes, output: Path) -> None:
    """On the people whom the pipeline would train on, so that the others can still score it."""
    settings = resolve(changes)
    if settings.train.start_from:
        settings = resolve(on_network_of(Path(settings.train.start_from).expanduser(), changes))
    if output.exists():
        raise ReidError(f"{output} exists already. Choose another folder for the model.")
    with tempfile.TemporaryDirectory() as scratch:
        dataset = open_dataset(settings.dataset, ReadOptions(settings.video))
        intake = take_in(dataset, Path(scratch))
        intake.require_usable()
        contents = intake.contents()
        split = make_split(dataset, contents, intake.official)
        rows = split.fitting(0, settings.train.refit).sort_values(["person_id", "digest"])
        examples = Examples(rows, contents.read, split.protocol.dataset, tuple(dataset.locations))
        start = Path(settings.train.start_from).expanduser() if settings.train.start_from else None
        fitted = fit(examples, settings.training, Path(scratch, "work"), start=start)
    with atomic(output) as folder:
        fitted.save(folder)
