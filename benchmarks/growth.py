"""The pipeline's stages on generated data, at multiples of Market-1501's size.

The network is the tiny one, with the paper's 1,792 numbers, so that the time is the pipeline's and
not a backbone's. `train` decodes all its images and then trains for six seconds. Times are
processor time, which other load on the machine changes little.
"""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.measuring import isolated, peak_memory
from reid.workspace.init import init_workspace

PEOPLE = 750
IMAGES_EACH = {"bounding_box_train": 17, "query": 4, "bounding_box_test": 27}
STAGES = ("download", "split", "lomo", "train", "extract", "evaluate_two_branch")
SETTINGS = {
    "dataset.name": "market1501",
    "methods.learners": ["euclid"],
    "network.backbone": "tiny",
    "network.height": 96,
    "network.width": 32,
    "network.stripes": 6,
    "network.mirror": False,
    "train.budget_minutes": 0.1,
    "train.small_share": 0,
}


def growth(scale: float) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        source, workspace = Path(folder, "images"), Path(folder, "workspace")
        yield f"{scale:g}×: {_generate(source, round(PEOPLE * scale)):,} images"
        init_workspace(workspace, {**SETTINGS, "dataset.source": str(source)})
        _stage("settings", workspace)
        for stage in STAGES:
            seconds, memory = isolated(_stage, stage, workspace)
            yield f"  {stage}: {seconds:.0f} s, {memory / 1e9:.2f} GB"


def _generate(source: Path, people: int) -> int:
    """Each person is a few blots of colour, which every image of theirs disturbs."""
    rng = np.random.default_rng(0)
    looks = rng.uniform(40, 215, (2, people, 4, 1, 3)).repeat(2, 2)
    for name, each in IMAGES_EACH.items():
        (source / name).mkdir(parents=True)
        side = int(name != "bounding_box_train")
        for person, shot in np.ndindex(people, each):
            blots = (looks[side, person] + rng.normal(0, 40, (8, 4, 3))).clip(0, 255)
            image = Image.fromarray(blots.astype(np.uint8)).resize((64, 128), Image.Resampling.BOX)
            image.save(source / name / f"{2 * person + side + 1}_c{shot % 6 + 1}s1_{shot}.jpg")
    return people * sum(IMAGES_EACH.values())


def _stage(name: str, workspace: Path) -> tuple[float, int]:
    subprocess.run(["reid", "stage", name], cwd=workspace, check=True)
    return os.times().children_user + os.times().children_system, peak_memory()
