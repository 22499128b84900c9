import numpy as np
import pandas as pd

from reid.tasks import download, lomo, paths, split
from reid.tasks.plans import Plan


def test_the_pca_is_fitted_on_training_people_alone(crops, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = {"name": "custom", "source": str(crops)}
    download.run(Plan("download", {"dataset": dataset, "settle_seconds": 0}, ""))
    split.run(Plan("split", dataset, ""))
    lomo.run(Plan("lomo", {"components": 20}, ""))
    reduced = pd.read_parquet(paths.features(paths.PCA))
    centre = np.stack(reduced.embedding[reduced.subset == "train"]).mean(0)
    assert abs(centre).max() < 1e-4  # Only the images that a PCA was fitted on are centred by it.
