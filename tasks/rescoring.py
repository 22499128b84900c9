"""Embedding the same, current people with several models."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from reid.data.image_table import ImageTable
from reid.data.splits import TEST, Split
from reid.embedding import embed_all
from reid.errors import ReidError
from reid.models import open_model
from reid.retrieval.features import FeatureTable
from reid.tasks import paths
from reid.tasks.registry import model_folder
from reid.trained_on import TrainedOn


def embed_unseen(
    models: Sequence[str], workspace: Path, device: str
) -> tuple[list[FeatureTable], int]:
    """Each model's table of the gate people whom none has trained on, and how many were left out.

    A benchmark has no gate, so there it is the test people.
    """
    split, images = Split.read(workspace / paths.SPLITS), ImageTable(workspace / paths.IMAGES)
    rows, places = split.rows[split.rows.trial == 0], paths.source_places(workspace)
    held_out = rows.subset.isin(["gate"] if "gate" in set(rows.subset) else TEST)
    with ExitStack() as stack:
        folders = [stack.enter_context(model_folder(model)) for model in models]
        opened = [open_model(folder, device) for folder in folders]
        seen = TrainedOn()
        for folder in folders:
            seen |= TrainedOn.read(folder).assumed_at(places)
    known = seen.knows(rows, split.protocol.dataset, places)
    left_out = rows.person_id[held_out & known].nunique()
    rows = rows[held_out & ~known].reset_index(drop=True)
    if rows.person_id.nunique() < 2:
        raise ReidError(
            f"These models have trained on {left_out} of the held-out people, which leaves too few "
            "to compare them fairly. Add new people."
        )
    vectors = (embed_all(model.embed, images.read(rows.image_id), len(rows)) for model in opened)
    return [FeatureTable(rows, x, split.protocol) for x in vectors], left_out
