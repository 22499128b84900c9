"""The baseline on one trial: LOMO through a PCA, and then a metric learner."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reid.data.features import FeatureTable
from reid.data.listing import Reader
from reid.data.splits import FITTING, Split
from reid.models.classic.learners.base import Learner
from reid.models.classic.model import LomoModel
from reid.models.classic.pca import fit_pca
from reid.models.classic.projection import Projection
from reid.models.classic.tuning import choose, fit_without, held_out_folds
from reid.models.embedding import embed_all
from reid.settings.lomo import LomoSettings


@dataclass(frozen=True)
class Learnt:
    """The chosen learner, its projection, and the embeddings of the images that it has not seen."""

    learner: Learner
    projection: Projection
    table: FeatureTable


def reduce_trial(
    split: Split, trial: int, read: Reader, settings: LomoSettings
) -> tuple[LomoModel, FeatureTable]:
    """A PCA that is fitted on the trial's training images, and all its images through that."""
    # Digests are as good as random, and do not depend on file names.
    sample = split.fitting(trial).sort_values("digest").head(settings.sample)
    raw = embed_all(LomoModel(settings).embed, read(sample), len(sample), "PCA sample")
    model = LomoModel(settings, fit_pca(raw, settings.components))
    del raw
    rows = split.select(trial)
    vectors = embed_all(model.embed, read(rows), len(rows), "LOMO")
    return model, FeatureTable(rows, vectors, split.protocol)


def learn_trial(
    reduced: FeatureTable,
    candidates: Sequence[Learner],
    *,
    folds: int,
    seed: int,
    refit: bool,
    keep_validation: bool,
) -> Learnt:
    """Validation rows in the result always come from a model that has not seen them.

    After a `refit` they are there only if `keep_validation`, because that takes another fit.
    """
    width = np.flatnonzero(reduced.embeddings.any(0))[-1] + 1  # Narrow trials are padded.
    table = replace(reduced, embeddings=reduced.embeddings[:, :width])
    known = table.take((table.rows.subset.isin(FITTING) & table.rows.person_id.notna()).to_numpy())
    x, labels = known.embeddings, known.labels()
    validation = (known.rows.subset == "validation").to_numpy()
    learner = choose(candidates, x, labels, held_out_folds(labels, validation, folds), seed)
    used = ~validation | refit
    projection = learner.fit(x[used], labels[used], np.random.default_rng(seed))
    rest = table.take(~table.rows.subset.isin(FITTING if refit else ["train"]).to_numpy())
    parts = [replace(rest, embeddings=projection(rest.embeddings))]
    if refit and keep_validation:
        [unaware] = fit_without([learner], x, labels, validation, seed)
        parts.append(replace(known.take(validation), embeddings=unaware(x[validation])))
    return Learnt(learner, projection, FeatureTable.concat(parts))
