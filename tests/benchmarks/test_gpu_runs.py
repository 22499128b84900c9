"""The GPU command, rehearsed on the CPU."""

import math

import pytest

from benchmarks.gpu import REHEARSAL, Runs
from reid.settings.loading import resolve
from tests.workspaces import warm


def test_a_failed_step_is_recorded_and_the_next_falls_back_to_eager(market, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "file/no-room-to-compile"))
    for name, value in (warm() | {"PYTHONSAFEPATH": "1"}).items():
        monkeypatch.setenv(name, value)
    changes = {**REHEARSAL, "network.stripes": 2}
    runs = Runs(market, tmp_path / "out", changes, None, True, 20, math.inf)
    (tmp_path / "out").mkdir()
    (tmp_path / "out/strong-20").touch()  # It lies where that step makes its folder.
    assert runs.run(["strong", "paper"])
    strong, paper = runs.results().values()
    assert "FileExistsError" in strong["error"] and "done" not in strong
    assert "compile_error" in paper and "error" not in paper
    assert not paper["settings"]["train"]["compile"]
    assert len({paper[part]["mAP"] for part in ("scores", "global", "stripes")}) == 3


@pytest.mark.parametrize(("step", "epochs"), [("paper", 200), ("strong", 30), ("quick", 14)])
def test_each_run_has_its_recipes_full_length(tmp_path, step, epochs):
    runs = Runs(tmp_path, tmp_path / "out", {}, None, True, 0, math.inf)
    train = resolve(runs.settings({"recipe": step}, compiled=True)).train
    assert (train.epochs, train.budget_minutes) == (epochs, None)
