"""Embedding the same, current people with several models."""

from collections.abc import Sequence

from reid.data.features import FeatureTable
from reid.data.image_table import ImageTable
from reid.data.splits import MIN_PEOPLE, TEST, Split
from reid.errors import ReidError
from reid.models.embedding import embed_all
from reid.models.trained_on import TrainedOn
from reid.people.history import History
from reid.tracking.store import Store
from reid.tracking.uris import named_model
from reid.workspace.paths import Workspace


class TooFewPeopleError(ReidError):
    """There are not enough held-out people to compare models on."""


def embed_unseen(
    models: Sequence[str], workspace: Workspace, device: str
) -> tuple[list[FeatureTable], int]:
    """Each model's table of the gate people whom none has trained on, and how many were left out.

    A benchmark has no gate, so there it is the test people.
    """
    split, locations = Split.read(workspace.splits), workspace.source_locations()
    opened, seen = [], TrainedOn()
    for name in models:
        with named_model(Store(workspace), name, device) as named:
            opened.append(named.model)
            seen |= named.seen.assumed_at(locations)
    seen = seen.through(History.read([], workspace.snapshot).lineage)
    rows = split.select(0)
    subsets = ["gate"] if "gate" in set(rows.subset) else TEST
    held_out, known = rows.subset.isin(subsets), seen.knows(rows, split.protocol.dataset, locations)
    left_out = rows.person_id[held_out & known].nunique()
    rows = rows[held_out & ~known].reset_index(drop=True)
    if Split(rows, split.protocol).people_with_a_match(subsets) < MIN_PEOPLE:
        cause = f" These models have trained on {left_out} others." if left_out else ""
        raise TooFewPeopleError(
            f"Too few labelled people are held out to compare models on.{cause} Add new people, "
            "or link tracks on the review page of `reid serve`."
        )
    images = ImageTable(workspace.images)
    vectors = (embed_all(model.embed, images.read(rows), len(rows)) for model in opened)
    return [FeatureTable(rows, x, split.protocol) for x in vectors], left_out
