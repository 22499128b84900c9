"""Stage: LOMO, streamed through a PCA that is fitted on each trial's training images."""

from dataclasses import replace

from reid.classic.model import LomoModel
from reid.classic.pca import fit_pca
from reid.classic.settings import LomoSettings
from reid.data.image_table import ImageTable
from reid.data.splits import Split
from reid.embedding import embed_all
from reid.retrieval.features import FeatureTable
from reid.storage import atomic
from reid.tasks import paths
from reid.tasks.plan import Plan


def run(plan: Plan) -> None:
    settings, split = LomoSettings(**plan.settings), Split.read(paths.SPLITS)
    images, tables = ImageTable(paths.IMAGES), []
    for trial in split.trials:
        # Digests are as good as random, and do not depend on file names.
        sample = split.fitting(trial).sort_values("digest").image_id[: settings.sample]
        raw = embed_all(LomoModel(settings).embed, images.read(sample), len(sample), "PCA sample")
        model = LomoModel(settings, fit_pca(raw, settings.components))
        del raw
        rows = split.rows[split.rows.trial == trial].reset_index(drop=True)
        vectors = embed_all(model.embed, images.read(rows.image_id), len(rows), "LOMO")
        tables.append(FeatureTable(rows, vectors, split.protocol))
        if trial == 0:
            with atomic(paths.model(paths.PCA)) as folder:
                replace(model.save(folder), key=plan.key(paths.SPLITS)).write(folder)
    FeatureTable.concat(tables).write(paths.features(paths.PCA))
