import shutil
import sys

import pytest

from reid.flows.dvc import code_digest
from reid.flows.dvc.planning import outside_inputs, with_code
from reid.flows.dvc.stages import inner_stages
from reid.settings.loading import resolve
from reid.settings.user_code import import_from
from reid.workspace.paths import Workspace

SETTINGS = {"methods.learners": ["sltrl", "xqda"]}
EVALUATIONS = {"evaluate_two_branch", "evaluate_lomo_sltrl", "evaluate_lomo_xqda"}
MODELS = {"train", "extract", "lomo", "lomo_sltrl", "lomo_xqda"}


def plans(changes=None):
    stages = inner_stages(resolve({**SETTINGS, **(changes or {})}), [])
    return {stage.name: with_code(stage) for stage in stages}


def differing(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.fixture
def library(tmp_path, monkeypatch):
    caches = shutil.ignore_patterns("__pycache__")
    copy = shutil.copytree(code_digest.LIBRARY, tmp_path / "reid", ignore=caches)
    before = plans()
    monkeypatch.setattr(code_digest, "LIBRARY", copy)
    assert plans() == before
    return copy


@pytest.mark.parametrize(
    ("changes", "stale"),
    [
        ({"sltrl.steps": 7}, {"lomo_sltrl", "evaluate_lomo_sltrl"}),
        ({"loss.metric_weight": 1}, {"train", "evaluate_two_branch"}),
        ({"network.mirror": True}, {"extract", "evaluate_two_branch"}),
        ({"train.device": "cpu", "train.processes": 2, "train.checkpoint_minutes": 9}, set()),
        ({"evaluate.rerank": True}, EVALUATIONS),
        ({"nightly.cron": "0 5 * * *", "itml.gamma": 3, "network.stripes": 2}, set()),
    ],
)
def test_a_setting_reaches_only_its_stages(changes, stale):
    assert differing(plans(), plans(changes)) == stale


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("training/losses/adaptive_cosine.py", {"train"}),
        ("training/losses/trihard.py", set()),
        ("training/augment.py", {"train"}),
        ("models/classic/learners/sltrl.py", {"lomo_sltrl"}),
        ("models/classic/learners/covariances.py", {"lomo_sltrl", "lomo_xqda"}),
        ("models/classic/siltp.py", {"lomo", "lomo_sltrl", "lomo_xqda"}),
        ("tracking/runs.py", set()),
        ("cli/model_commands.py", set()),
        ("report/report.html.j2", {"report"}),
    ],
)
def test_new_code_reaches_only_the_stages_that_it_can_change(library, file, stale):
    before = plans()
    (library / file).write_bytes((library / file).read_bytes() + b"\nchanged = True\n")
    assert differing(before, plans()) == stale


@pytest.mark.parametrize("line", ["from .mine import net", "from . import mine"])
def test_a_backbone_that_is_imported_relatively_counts_as_code(library, line):
    folder = library / "models/deep/backbones"
    (folder / "__init__.py").write_text(f"{(folder / '__init__.py').read_text('utf-8')}\n{line}\n")
    (folder / "mine.py").write_text("net = 1")
    before = plans()
    (folder / "mine.py").write_text("net = 2")
    assert differing(before, plans()) == {"train", "extract"}


def test_prose_makes_nothing_stale(library):
    before, loop = plans(), library / "training/loop.py"
    for file in library.rglob("*.py"):
        file.write_bytes(b"# A comment.\n" + file.read_bytes() + b'\n"""A docstring."""\n')
    text = loop.read_text("utf-8")
    edited = text.replace("resuming after", "going on after").replace("became NaN", "is NaN")
    loop.write_text(edited, "utf-8")
    assert edited != text and plans() == before


def test_a_users_own_loss_is_found_in_the_workspace_and_editing_it_retrains(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    import_from(tmp_path)
    settings, seen = resolve({"loss.metric": "my_own_loss:loss"}), []
    for body in ("x.sum(1)", "x.mean(1)"):
        (tmp_path / "my_own_loss.py").write_text(f"def loss(x, *_): return {body}")
        stages = inner_stages(settings, outside_inputs(settings, Workspace(tmp_path)))
        seen.append({stage.name: with_code(stage) for stage in stages})
    assert differing(*seen) == {"train"}
