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


def test_a_second_run_is_refused_and_what_a_kill_does_to_dvcs_locks_is_mended(undisturbed):
    def waiting_run():
        dvc = undisturbed.start("dvc", "repro")
        wait_until(lambda: "waiting for it to end" in undisturbed.log.read_text(), 60)
        return dvc

    with FileLock(undisturbed / ".reid/lock"):  # As a night holds it.
        zombie = waiting_run()
        os.killpg(zombie.pid, signal.SIGKILL)  # Left unreaped, as in a container with no init.
        wait_until(lambda: not undisturbed.processes(), 60)
        first = waiting_run()
        zombie.wait()
        assert "is busy" in undisturbed.run("dvc", "repro", ok=False).stderr
        os.truncate(undisturbed / ".dvc/tmp/rwlock", 0)
        os.truncate(lock := undisturbed / "flows/dvc.lock", lock.read_bytes().rindex(b"md5:") + 2)
        os.killpg(first.pid, signal.SIGKILL)
        wait_until(lambda: first.poll() and not undisturbed.processes(), 60)
    before = undisturbed.trainings()
    assert "two_branch" in undisturbed.run("dvc", "repro").stdout
    assert undisturbed.trainings() == before != {}
