"""A study's rows as short runs."""

from benchmarks.recipes import row_settings


def test_shorter_runs_keep_the_rows_that_are_about_length():
    shared = {"train.epochs": 4, "seed": 1}
    rows = row_settings("ingredients", ["base", "no_clipping", "two_epochs"], shared)
    assert [row.training.train.epochs for row in rows.values()] == [4, 4, 2]
    assert {row.training.seed for row in rows.values()} == {1}


def test_another_recipe_takes_the_place_of_the_studys_but_not_of_a_rows():
    rows = row_settings("ingredients", ["base", "small_recipe"], {"recipe": "paper"})
    assert [row.network.backbone for row in rows.values()] == ["resnet50", "resnet30"]


def test_an_option_that_is_not_given_leaves_the_study_alone(tmp_path):
    study = tmp_path / "own.yaml"
    study.write_text("settings: {train: {epochs: 9}, seed: 3}\nrows: {only: {}}\n")
    training = row_settings(str(study), [], {"train.epochs": None, "seed": None})["only"].training
    assert (training.train.epochs, training.seed) == (9, 3)
