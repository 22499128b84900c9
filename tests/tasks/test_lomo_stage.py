import numpy as np
import pandas as pd

from reid.tasks import download, lomo, plans, split
from reid.workspace.paths import Workspace


def test_the_pca_is_fitted_on_training_people_alone(crops, tmp_path):
    workspace, dataset = Workspace(tmp_path), {"name": "custom", "source": str(crops)}
    download.run(plans.DownloadPlan(dataset=dataset), workspace)
    split.run(plans.SplitPlan(dataset=dataset), workspace)
    lomo.run(plans.LomoPlan(lomo={"components": 20}), workspace)
    reduced = pd.read_parquet(workspace.features(plans.PCA))
    centre = np.stack(reduced.embedding[reduced.subset == "train"]).mean(0)
    assert abs(centre).max() < 1e-4  # Only the images that a PCA was fitted on are centred by it.
