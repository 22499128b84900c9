"""Which recipe a run gets, its pace, and what it says about its settings."""

import logging

import pytest

from reid import progress
from reid.settings.loading import resolve
from reid.settings.recipes import RECIPES
from reid.settings.run_names import describe_method
from reid.settings.unused import unused_settings
from reid.training.schedules import Pace


def test_quick_on_a_resnet_is_small():
    quick, small = (
        resolve({"recipe": r, "network.backbone": "resnet18"}) for r in ("quick", "small")
    )
    assert quick.training == small.training
    assert describe_method(quick, "two_branch")[0] == "two_branch small backbone=resnet18"
    assert resolve({"network.backbone": "deit_small_patch16_224"}).train == resolve({}).train


def test_a_setting_without_effect_is_named():
    changes = {"loss.label_smoothing": 0.2, "loss.cosine_scale": None, "train.epochs": 2}
    assert unused_settings(changes, resolve(changes)) == [
        "loss.label_smoothing has no effect, because loss.classifier is proxies."
    ]
    changes["loss.classifier"] = "linear"
    assert unused_settings(changes, resolve(changes)) == []


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_recipe_sets_nothing_in_vain(recipe):
    unused = unused_settings(RECIPES[recipe], resolve({"recipe": recipe}))
    assert [line for line in unused if not line.startswith("loss.label_smoothing")] == []


def test_compiling_for_a_new_size_does_not_move_the_schedule():
    pace = Pace(10**6, budget_minutes=10)
    for step in range(1, 361):
        pace.advance(step, step)
    before = pace.done
    pace.new_input_size()
    pace.advance(361, 360 + 180)
    assert before == pytest.approx(0.6, abs=0.01) and pace.done == before
    for step in range(362, 422):
        pace.advance(step, step + 179)
    assert pace.done == 1


def test_under_a_budget_the_time_spent_is_the_clocks():
    quick, budgeted, free = resolve({}).train, Pace(10**6, 10), Pace(600, None)
    for step in range(1, 301):
        budgeted.advance(step, step)
        free.advance(step, step)
    assert budgeted.time_spent(quick) == pytest.approx(0.5, abs=0.01)
    assert free.time_spent(quick) < 0.4  # Its first half has been on small images.


def test_the_time_left_follows_the_recent_pace(monkeypatch, caplog):
    clock = [0]
    monkeypatch.setattr(progress.time, "monotonic", lambda: clock[0])
    caplog.set_level(logging.INFO, "reid")
    shown = progress.Progress("training", 1000)
    for seconds in [60] * 10 + [1] * 90:
        clock[0] += seconds
        shown.advance()
    assert caplog.messages[-1] == "training: 10%, 0:15:00 left"

    caplog.clear()
    shown = progress.Progress("training", 100)
    for seconds in [600] + [1] * 15:
        clock[0] += seconds
        shown.advance()
    assert caplog.messages == ["training: 16%, 0:01:24 left"]
