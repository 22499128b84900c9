"""Runs that are cut short. REID_FAULTS sets how many random moments the slow test tries."""

import os
import random
import shutil
import signal
import subprocess
from contextlib import suppress

import pytest

from tests.workspaces import Workspace, wait_until

SETTINGS = {"train.epochs": 12}
BLOWS = {
    "SIGKILL to dvc": lambda dvc: dvc.kill(),
    "SIGTERM to dvc": lambda dvc: dvc.terminate(),
    "Ctrl-C": lambda dvc: os.killpg(dvc.pid, signal.SIGINT),
    "SIGKILL to all": lambda dvc: os.killpg(dvc.pid, signal.SIGKILL),
}


@pytest.fixture(scope="module")
def undisturbed(crops, tmp_path_factory):
    space = Workspace.make(tmp_path_factory.mktemp("undisturbed") / "space", crops, SETTINGS)
    space.run("dvc", "repro")
    return space


def strike(space, dvc, blow):
    BLOWS[blow](dvc)
    dvc.wait(120)
    wait_until(lambda: not space.processes(), 60)


def assert_same_outcome(space, undisturbed):
    assert space.json("results/metrics.json") == undisturbed.json("results/metrics.json")
    assert space.json("models/two_branch/model.json") == undisturbed.json(
        "models/two_branch/model.json"
    )
    assert [run.info.status for run in space.runs()] == ["FINISHED"] * 2
    assert not list(space.folder.glob("[!.]*/**/.partial-*"))


def test_a_killed_run_resumes_elsewhere_to_the_same_scores(undisturbed, crops, tmp_path):
    space = Workspace.make(tmp_path / "space", crops, SETTINGS)
    dvc = space.start("dvc", "repro")
    wait_until(lambda: "stage flow" in space.log.read_text())
    assert "is busy" in space.run("dvc", "repro", ok=False).stderr
    wait_until(lambda: "epoch 2:" in space.log.read_text())
    strike(space, dvc, "SIGKILL to dvc")
    resumed = space.run("dvc", "repro").stderr
    assert "resuming after epoch" in resumed and "epoch 2:" not in resumed
    assert_same_outcome(space, undisturbed)


@pytest.mark.slow
def test_blows_at_random_moments(undisturbed, crops, tmp_path):
    """Blow follows blow in one workspace, until a run gets through; then a new one begins."""
    rng, struck = random.Random(0), 0
    while struck < int(os.environ.get("REID_FAULTS", 30)):
        shutil.rmtree(tmp_path / "space", ignore_errors=True)
        space = Workspace.make(tmp_path / "space", crops, SETTINGS)
        for patience in range(4, 1000, 3):
            dvc, blow = space.start("dvc", "repro"), rng.choice(list(BLOWS))
            with suppress(subprocess.TimeoutExpired):
                assert dvc.wait(rng.uniform(patience / 2, patience)) == 0, space.log.read_text()
                break
            print(blow, "after:", space.log.read_text().splitlines()[-1:], flush=True)
            strike(space, dvc, blow)
            struck += 1
        assert_same_outcome(space, undisturbed)
