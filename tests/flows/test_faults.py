"""The quick, seeded part of tests/faults.py."""

import os
import random
import signal

import pytest
from filelock import FileLock

from tests.faults import SETTINGS, strike_until_done, undisturbed_run
from tests.workspaces import Workspace, wait_until


@pytest.fixture(scope="module")
def undisturbed(crops, tmp_path_factory):
    return undisturbed_run(tmp_path_factory.mktemp("undisturbed") / "space", crops)


def test_a_struck_run_ends_with_the_scores_of_an_undisturbed_one(undisturbed, crops, tmp_path):
    space = Workspace.make(tmp_path / "space", crops, SETTINGS)
    blows = {"download": "SIGTERM to dvc", "train": "SIGKILL to dvc", "lomo": "Ctrl-C"}
    assert set(strike_until_done(space, undisturbed, blows, random.Random(0))) == set(blows)


def test_a_second_run_is_refused_and_a_kill_that_cuts_dvcs_own_files_is_mended(undisturbed):
    with FileLock(undisturbed / ".reid/lock"):  # As a night holds it.
        first = undisturbed.start("dvc", "repro")
        wait_until(lambda: "waiting for it to end" in undisturbed.log.read_text())
        assert "is busy" in undisturbed.run("dvc", "repro", ok=False).stderr
        os.truncate(undisturbed / ".dvc/tmp/rwlock", 0)
        os.truncate(lock := undisturbed / "flows/dvc.lock", lock.read_bytes().rindex(b"md5:") + 2)
        os.killpg(first.pid, signal.SIGKILL)
        wait_until(lambda: first.poll() and not undisturbed.processes(), 60)
    again = undisturbed.run("dvc", "repro")
    assert "two_branch" in again.stdout and "epoch" not in again.stderr
