"""What a night does with its model, called as a library, in a real MLflow store."""

import os
from unittest.mock import patch

import pytest

from reid.flows.dvc.children import NETWORK_ONLY
from reid.flows.dvc.night_work import judge_and_prune
from reid.tasks.plans import settings_of_run
from reid.tracking import judging
from reid.tracking.champions import Registry
from reid.tracking.store import Store
from reid.workspace.init import init_workspace, prepare_child
from reid.workspace.nights import listed_night, nights_of
from reid.workspace.paths import Workspace
from tests.own_networks import weak_model
from tests.workspaces import TINY, run_stages


class Site:
    def __init__(self, folder, crops):
        source = {"dataset.name": "custom", "dataset.source": str(crops), "nightly.keep": 1}
        self.home = init_workspace(folder / "site", TINY | source)
        self.registry, self.weak = Registry(Store(self.home)), weak_model(folder / "weak.onnx")

    def night(self, changes):
        prepare_child(self.home.night, NETWORK_ONLY | changes)
        run_stages(self.home.night)
        return self.judge()

    def judge(self):
        return judge_and_prune(self.home.night, settings_of_run(self.home.night))

    def decisions(self):
        return {int(v.version): v.tags.get("decision") for v in self.registry.versions()}


@pytest.fixture
def site(crops, tmp_path):
    with patch.dict(os.environ):  # Logging a model notes the store there.
        yield Site(tmp_path, crops)


def test_with_no_champion_it_must_beat_lomo_and_losers_are_pruned(site):
    version, result = site.night({"train.epochs": 0})
    assert result.figures["lomo_mAP"] > result.figures["challenger_mAP"]
    assert (version, result.promote, site.registry.champion()) == (1, False, None)
    assert site.judge() == (1, None)  # A decision is made once.
    site.night({"train.epochs": 0, "seed": 1})
    assert site.decisions() == {2: "not promoted"}
    assert len(list((site.home.root / "mlruns").rglob("model.safetensors"))) == 1


def test_a_choice_by_hand_stands_and_a_rollback_holds(site, network, monkeypatch):
    site.registry.promote_by_hand(str(site.weak))
    gate = judging._gate

    def gate_while_somebody_promotes(*arguments):
        site.registry.promote_by_hand(str(network))
        return gate(*arguments)

    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(judging, "_gate", gate_while_somebody_promotes)
        version, result = site.night({"train.epochs": 20})
    assert result.figures["gain_low"] > 0 and "that choice stands" in result.reason
    assert (version, result.promote, site.registry.champion()) == (3, False, 2)

    site.registry.roll_back()
    _, result = site.judge()
    assert result.figures["gain_low"] > 0 and "Version 2 was rolled back" in result.reason
    assert site.registry.champion() == 1 and site.decisions()[3] == "not promoted"
    site.registry.promote_by_hand("3")
    page = site.registry.client.get_model_version("reid", "3").description.split("\n\n")
    assert page[0] == f"**Champion.** {site.registry.history()[-1].reason}" and "by hand" in page[0]
    assert len(page) == 2 and page[1].startswith("The gate's decision: not promoted.")


def test_a_night_that_never_ends_is_listed_as_cancelled(tmp_path):
    workspace = Workspace(tmp_path)
    with pytest.raises(KeyboardInterrupt), listed_night(workspace):
        assert [night.outcome for night in nights_of(workspace)] == ["Running"]
        raise KeyboardInterrupt
    with listed_night(workspace) as note:
        note("Unchanged", "Nothing is new.")
    assert [night.outcome for night in nights_of(workspace)] == ["Cancelled", "Unchanged"]
