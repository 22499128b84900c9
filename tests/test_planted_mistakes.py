"""The tests have teeth: each of these mistakes, planted in a copy of the code, fails one."""

import shutil
import subprocess
import sys

import pytest

from tests.workspaces import ROOT

MONTH = "record/test_month.py::test_a_month_at_a_site[0-1]"
MISTAKES = {
    "a dropped same-camera rule": (
        "data/labels.py",
        "(ours != theirs) & ",
        "",
        "evaluation/test_scores.py::test_counting_agrees_with_sorting",
    ),
    "a flipped softmax sign": (
        "training/losses/adaptive.py",
        "w_n = (-d)",
        "w_n = (d)",
        "training/test_losses.py::test_losses_agree_with_loops_over_anchors",
    ),
    "PCA fitted on test people": (
        "models/classic/fitting.py",
        "split.fitting(trial)",
        "split.select(trial, ['train', 'gallery'])",
        "tasks/test_lomo_stage.py::test_the_pca_is_fitted_on_training_people_alone",
    ),
    "neighbours that need not be reciprocal": (
        "evaluation/rerank.py",
        "near.multiply(near.T)",
        "near",
        "evaluation/test_rerank.py::test_sparse_agrees_with_sets",
    ),
    "a step that waits for the host": (
        "training/losses/__init__.py",
        "usable.sum().clamp(min=1)",
        "max(int(usable.sum()), 1)",
        "training/test_training.py::test_a_step_reads_no_value_back_to_the_host[adaptive]",
    ),
    "held-out tracks that are free once their link is undone": (
        "people/holding.py",
        "moves = (rank > 0) & ",
        "moves = (rank < 0) & ",
        MONTH,
    ),
    "decisions that do not follow new crops": (
        "people/identifying.py",
        "else self._lineage.descendants(side)",
        "else side",
        MONTH,
    ),
    "a sweep that misses DVC's cache": (
        "retention/erasing.py",
        "Archive(workspace).retired, *_cached(workspace)]",
        "Archive(workspace).retired]",
        MONTH,
    ),
    "a deleted video that takes its crops with it": (
        "record/state.py",
        "taken + keep_days * DAY",
        "taken",
        MONTH,
    ),
    "a gallery that knows nothing of reviews": (
        "search/people.py",
        "if history.decisions:",
        "if not history.decisions:",
        MONTH,
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_planted_mistake_is_caught(tmp_path, mistake):
    file, right, wrong, test = MISTAKES[mistake]
    for name in ("reid", "tests"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    source = (tmp_path / "reid" / file).read_text("utf-8")
    assert source.count(right) == 1
    (tmp_path / "reid" / file).write_text(source.replace(right, wrong), "utf-8")
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", f"tests/{test}"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert f"FAILED tests/{test}" in done.stdout, done.stdout + done.stderr
