"""A loss, a learner, a dataset and a backbone each take one file and one entry."""

import shutil
import sys

from tests.workspaces import ROOT, run

ADDITIONS = {
    ("training/losses", "METRIC_LOSSES", "pull"): """
def pull(x, positive, negative, margin):
    return ((x[:, None] - x).square().mean(2) * positive).sum(1)
""",
    ("models/classic/learners", "LEARNERS", "Scaled"): """
import numpy as np
from reid.models.classic.learners.base import Learner
from reid.models.classic.projection import Projection
class Scaled(Learner):
    power: float = 1
    def learn(self, sample, rng):
        return Projection.linear(np.diag(sample.x.std(0) ** -self.power))
""",
    ("data/datasets", "DATASETS", "Halves"): """
from reid.data.datasets.base import Dataset
from reid.data.protocol import Protocol
from reid.data.sources.scanning import scan_source
from reid.data.splits import Split, hashed_sample, two_view_trials
class Halves(Dataset):
    title, terms, protocols = "Halves", "", ("halves",)
    def scan(self, root, cache):
        return scan_source(root, cache)
    def split(self, contents):
        index = contents.index
        tested = hashed_sample(index.person_id, 0.5, "test")
        rows = two_view_trials(index, [tested], index.camera_id == "1")
        return Split(rows, Protocol("halves", self.protocol))
""",
    ("models/deep/backbones", "BACKBONES", "shallow"): """
from torch import nn
def shallow():
    return nn.Sequential(nn.Conv2d(3, 8, 8, 8), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, 1))
""",
}
USE_THEM = """
import sys
from pathlib import Path
from reid.flows.dvc.running import run_stage
from reid.workspace.init import init_workspace
changes = {
    "dataset.name": "halves", "dataset.source": sys.argv[1], "network.backbone": "shallow",
    "loss.metric": "pull", "methods.learners": ["scaled"], "scaled.power": 0.5, "train.epochs": 1,
}
workspace = init_workspace(Path("space"), changes)
for stage in "settings download split train extract lomo lomo_scaled".split():
    run_stage(stage, workspace)
"""


def test_all_four_in_one_run(crops, tmp_path):
    library = shutil.copytree(ROOT / "reid", tmp_path / "reid")
    for (folder, dictionary, name), source in ADDITIONS.items():
        (library / folder / f"{name.lower()}.py").write_text(source)
        with (library / folder / "__init__.py").open("a") as entries:
            entries.write(f"from .{name.lower()} import {name}\n")
            entries.write(f"{dictionary}['{name.lower()}'] = {name}\n")
    run(sys.executable, "-c", USE_THEM, crops, cwd=tmp_path)
    made = {path.stem for path in (tmp_path / "space/features").iterdir()}
    assert made == {"two_branch", "lomo_pca", "lomo_scaled"}
