import pytest
from dvc.utils.hydra import apply_overrides

from reid.errors import ReidError
from reid.flows.prefect.cron import next_run
from reid.settings.loading import effective, known_keys, read_changes, resolve
from reid.settings.manual import render_manual
from reid.settings.recipes import RECIPES
from reid.settings.writing import render_params
from reid.studies.definition import BUILT_IN, load_study
from reid.workspace.checking import checked
from reid.workspace.files import root_stages
from reid.workspace.paths import Workspace
from tests.workspaces import ROOT


def test_the_user_beats_the_recipe_and_null_does_not():
    settings = resolve({"recipe": "quick", "network.stripes": 4, "network.height": None})
    assert (settings.network.stripes, settings.network.height) == (
        4,
        RECIPES["quick"]["network.height"],
    )


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"train.epoch": 3}, "Did you mean train.epochs"),
        ({"trian.epochs": None}, "Did you mean train.epochs"),
        ({"recipe": "quik"}, "Did you mean quick"),
        ({"dataset.name": "market"}, "Did you mean market1501"),
        ({"methods.learners": ["xdqa"]}, "Did you mean xqda"),
        ({"train.epochs": "many"}, "train.epochs is 'many'"),
        ({"sltrl.steps": [10, -1]}, "sltrl.steps is -1"),
        ({"recipe": "small", "network.stripes": 5}, "a multiple of 80"),
        ({"loss.metric": "absent_module:loss"}, "no module absent_module"),
        ({"network.backbone": "os:abort"}, "Python's own library"),
        ({"methods.lomo": False, "methods.two_branch": False}, "Nothing is left"),
        ({"nightly.cron": "at two"}, "nightly.cron"),
        ({"nightly.cron": "0 0 2 * * *"}, "five fields"),
        ({"dataset.source": "crops"}, "demo is drawn, and takes no source"),
        ({"nightly.timezone": "Europe/Pariss"}, "Did you mean Europe/Paris"),
        ({"train.device": "cuda:99"}, "not on this machine"),
        ({"dataset.name": "custom", "train.refit": True}, "stay unseen"),
    ],
)
def test_a_wrong_setting_is_named(changes, message):
    with pytest.raises(ReidError, match=message):
        checked(Workspace(ROOT), changes)


def test_a_learners_lists_become_candidates():
    candidates = resolve({"sltrl.steps": [1, 2], "sltrl.scale": [2, 4]}).learners["sltrl"]
    assert [(c.steps, c.scale) for c in candidates] == [(1, 2), (1, 4), (2, 2), (2, 4)]


@pytest.mark.parametrize("source", ["a b/é: #1", "null", "007", 'C:\\new "x"', "${x}"])
def test_written_params_read_back(tmp_path, source):
    text = render_params({"dataset.name": "custom", "dataset.source": source})
    (tmp_path / "p.yaml").write_text(text, "utf-8-sig")
    assert resolve(read_changes(tmp_path / "p.yaml")).dataset.source == source


def test_a_key_given_twice_is_refused(tmp_path):
    (tmp_path / "p.yaml").write_text("seed: 1\nseed: 2\n")
    with pytest.raises(ReidError, match="duplicate key"):
        read_changes(tmp_path / "p.yaml")


def test_the_checkout_and_the_manual_list_every_setting():
    params = (ROOT / "params.yaml").read_text("utf-8")
    assert params == render_params(read_changes(ROOT / "params.yaml")), "run `make settings`"
    assert (ROOT / "dvc.yaml").read_text() == root_stages()
    manual = (ROOT / "docs/settings.md").read_text("utf-8")
    assert manual == render_manual(), "run `make settings`"
    assert [key for key in known_keys() if f"`{key}`" not in manual] == []


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize("name", sorted(path.stem for path in BUILT_IN.glob("*.yaml")))
def test_every_row_of_every_study_is_valid_and_differs(name, recipe):
    _, study = load_study(name)
    rows = study.all_rows().values()
    base = {"recipe": recipe, "dataset.name": study.dataset or "demo"}
    planned = [
        checked(Workspace(ROOT), {**base, **study.changes(row, base["dataset.name"])})
        for row in rows
    ]
    assert len({settings.model_dump_json() for settings in planned}) == len(rows)


def test_a_schedule_is_read_by_the_parser_that_runs_it():
    assert next_run(resolve({"nightly.cron": "@daily"}).nightly).hour == 0
    with pytest.raises(ReidError, match="Prefect cannot run"):
        next_run(resolve({"nightly.cron": "0 2 LW * *"}).nightly)


def test_all_wrong_settings_are_named_at_once():
    changes = {"recipe": "quik", "train.epoch": 1, "train.warmup": 7, "sltrl.steps": 0}
    changes |= {"loss.metric": "trihrd", "network.stripes": 5, "seed": -1}
    with pytest.raises(ReidError) as caught:
        resolve(changes | {"network.height": 64, "network.backbone": "resnet18"})
    assert len(str(caught.value).splitlines()) == len(changes)


def test_a_new_file_opens_on_a_few_settings_and_dvc_reaches_all(tmp_path):
    (params := tmp_path / "params.yaml").write_text(text := render_params({}), "utf-8")
    assert text.count("  # ") == 14 and resolve(read_changes(params)) == resolve({})
    apply_overrides(params, [f"{key}=7" for key in known_keys()])
    assert read_changes(params) == dict.fromkeys(known_keys(), 7) | {"custom": None}
    params.write_text(text.replace("train:\n", "train:\n  warmup: 0.5\n"), "utf-8")
    assert effective(resolve(read_changes(params)))["train.warmup"] == 0.5
