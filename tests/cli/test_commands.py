import json
import shutil

import pytest

from reid.errors import explain
from tests.layouts import drawn
from tests.tables import clustered
from tests.workspaces import run


def imported(*arguments):
    log = run("reid", *arguments, PYTHONPROFILEIMPORTTIME="1").stderr
    return {line.rpartition("|")[2].strip() for line in log.splitlines()}


def test_help_imports_nothing_heavy():
    modules = imported("--help")
    assert "typer" in modules and not modules & {"numpy", "pandas", "torch", "prefect", "mlflow"}


def test_evaluate_does_not_import_torch(tmp_path):
    clustered(0).write(tmp_path / "t.parquet")
    modules = imported("evaluate", tmp_path / "t.parquet", "--rerank")
    assert "numba" in modules and not modules & {"torch", "prefect", "mlflow"}


def test_check_reports_and_exits_by_whether_training_can_go_on(crops):
    report = json.loads(run("reid", "check", crops, "--json").stdout)
    assert [report[key] for key in ("images", "people", "cameras", "problems")] == [240, 60, 3, []]
    assert "Too few people" in run("reid", "check", crops / "0001", ok=False).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("init w --dataset vipr", "Did you mean viper?"),
        ("init w --source nowhere", "does not exist"),
        ("evaluate nothing.parquet", "does not exist"),
        ("embed . -o t.parquet", "no mlflow.db here"),
        ("embed . -o t.parquet --model .", "not a model folder"),
        ("nightly --once", "reid init"),
    ],
)
def test_a_mistake_gets_a_message_and_leaves_nothing(tmp_path, command, message):
    assert message in run("reid", *command.split(), cwd=tmp_path, ok=False).stderr
    assert not list(tmp_path.iterdir())


def test_init_pins_the_reading_and_check_follows_it(crops, tmp_path):
    source = tmp_path / "by camera"
    for file, person, camera in drawn(crops):
        (source / camera / person).mkdir(parents=True, exist_ok=True)
        shutil.copy(file, source / camera / person)
    refusal = run("reid", "init", tmp_path / "w", "--source", source, ok=False).stderr
    assert "60 people, 3 cameras, 240 images: --layout '{camera}/{person}/*'" in refusal
    run("reid", "init", tmp_path / "w", "--source", source, "--layout", "{camera}/{person}/*")
    report = json.loads(run("reid", "check", source, "--json", cwd=tmp_path / "w").stdout)
    assert (report["people"], report["layout"]) == (60, "{camera}/{person}/*")
    assert "person 0000, camera" in run("reid", "init", tmp_path / "v", "--source", crops).stdout
    assert '"{person}/{camera}/*"' in (tmp_path / "v/params.yaml").read_text("utf-8")


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    assert "already holds params.yaml" in run("reid", "init", tmp_path, ok=False).stderr
    assert (tmp_path / "params.yaml").read_text() == "mine"


def test_running_out_of_memory_names_the_setting_to_lower():
    import torch

    with pytest.raises(RuntimeError) as caught:
        torch.empty(2**58, dtype=torch.uint8)
    assert "train.people_per_batch" in str(explain(caught.value))
