"""The GPU command, rehearsed on the CPU."""

import math

from benchmarks.gpu import REHEARSAL, Runs


def test_a_failed_step_is_recorded_and_the_next_falls_back_to_eager(market, tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", str(tmp_path / "no-compiler"))
    changes = {**REHEARSAL, "network.height": 96}  # Four stripes do not divide its six rows.
    runs = Runs(market, tmp_path / "out", changes, None, True, 20, math.inf)
    assert runs.run(["strong", "paper"])
    strong, paper = runs.results().values()
    assert "stripes" in strong["error"] and "done" not in strong
    assert "compile_error" in paper and "error" not in paper
    assert paper["scores"]["mAP"] > 0 and not paper["settings"]["train"]["compile"]
