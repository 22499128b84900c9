import shutil
import sys

import pytest

from reid.flows.dvc.code_digest import code_digest
from reid.flows.dvc.planning import outside_inputs, plan_of
from reid.flows.dvc.stages import inner_stages
from reid.settings.loading import resolve

SETTINGS = {"methods.learners": ["sltrl", "xqda"]}
EVALUATIONS = {"evaluate_two_branch", "evaluate_lomo_sltrl", "evaluate_lomo_xqda"}


def plans(changes=None):
    stages = inner_stages(resolve({**SETTINGS, **(changes or {})}), [])
    return {stage.name: plan_of(stage) for stage in stages}


def differing(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize(
    ("changes", "stale"),
    [
        ({"sltrl.steps": 7}, {"lomo_sltrl", "evaluate_lomo_sltrl"}),
        ({"loss.margin": 1}, {"train", "evaluate_two_branch"}),
        ({"evaluate.rerank": True}, EVALUATIONS),
        ({"nightly.cron": "0 5 * * *", "itml.gamma": 3, "network.height": 192}, set()),
    ],
)
def test_a_setting_reaches_only_its_stages(changes, stale):
    assert differing(plans(), plans(changes)) == stale


@pytest.mark.parametrize(
    ("file", "stale"),
    [
        ("deep/losses/adaptive.py", {"train"}),
        ("classic/learners/sltrl.py", {"lomo_sltrl", "lomo_xqda"}),
        ("classic/siltp.py", {"lomo", "lomo_sltrl", "lomo_xqda"}),
        ("report/report.html.j2", {"report"}),
    ],
)
def test_a_source_file_reaches_only_the_stages_that_use_it(tmp_path, monkeypatch, file, stale):
    before = plans()
    caches = shutil.ignore_patterns("__pycache__")
    library = shutil.copytree(code_digest.LIBRARY, tmp_path / "reid", ignore=caches)
    monkeypatch.setattr(code_digest, "LIBRARY", library)
    assert plans() == before
    (library / file).write_bytes((library / file).read_bytes() + b"\n")
    assert differing(before, plans()) == stale


def test_a_users_own_loss_is_found_in_the_workspace_and_editing_it_retrains(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    settings, seen = resolve({"loss.metric": "my_own_loss:loss"}), []
    for body in ("x.sum(1)", "x.mean(1)"):
        (tmp_path / "my_own_loss.py").write_text(f"def loss(x, *_): return {body}")
        seen.append({s.name: plan_of(s) for s in inner_stages(settings, outside_inputs(settings))})
    assert differing(*seen) == {"train"}
