"""What would go wrong only on a GPU, tested without one."""

import sys

from reid.settings.recipes import RECIPES
from tests.workspaces import ROOT, run

WATCHED_IMPORTS = """
import sys
import reid.flows.dvc.flow_stage, reid.flows.nightly, reid.flows.study
assert "torch" not in sys.modules

import torch

def refuse(*arguments):
    raise SystemExit("CUDA was touched")

torch.cuda._lazy_init = torch.cuda.is_available = torch.cuda.device_count = refuse
import reid.tasks.train, reid.tasks.extract
"""


def test_every_recipe_trains_resumes_and_embeds_on_another_device(tmp_path):
    done = run(sys.executable, "-m", "tests.training.pretend_device", tmp_path, cwd=ROOT)
    assert done.stdout.splitlines() == ["aten.add.Tensor mixes devices", *RECIPES]


def test_nothing_touches_cuda_before_a_stage_chooses_its_device():
    """A flow that held a GPU would keep it from its stages."""
    choose = "from reid.devices import choose_device; print('imported'); choose_device()"
    done = run(sys.executable, "-c", WATCHED_IMPORTS + choose, ok=False)
    assert done.stdout == "imported\n" and "CUDA was touched" in done.stderr
