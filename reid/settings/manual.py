"""docs/settings.md, from the schema. `make settings` rewrites it and the checkout's params.yaml."""

from collections.abc import Sequence
from pathlib import Path

from pydantic.fields import FieldInfo

from reid.models.classic.learners import LEARNERS
from reid.settings.loading import read_changes
from reid.settings.recipes import DATASET_CHANGES, RECIPES
from reid.settings.schema import Settings, sections
from reid.settings.writing import render_params, yaml_value

HEAD = """\
# Settings

Settings go in `params.yaml`. One that is null, or that is only named after a `<<`, takes the
recipe's value. `reid settings` prints every value as a run will use it, and
`dvc exp run -S NAME=VALUE` tries another. All are validated before any work starts, and one message
names every mistake.

The defaults below are the `paper` recipe; the others list only their changes. `quick` is tuned for
a vision transformer, so on any other `network.backbone` it takes the values of `small`. A run names
each setting that you have set and that the others leave without effect.

Changing a setting reruns only the stages that it can affect. `network.normalise` and
`network.mirror` embed again with the same weights. `train.device`, `compile`, `processes`,
`machines` and `checkpoint_minutes` rerun nothing.

A learner's setting may be a list, such as `sltrl.steps: [150, 300]`. In each trial, the
combination with the best mAP on held-out training people is then chosen.
"""


def render_manual() -> str:
    by_dataset = [
        [name, ", ".join(f"`{key}: {yaml_value(value)}`" for key, value in changes.items())]
        for name, changes in DATASET_CHANGES.items()
    ]
    parts = {
        "Data and methods": _settings(
            ["dataset", "video", "recipe", "seed", "methods", "evaluate"]
        ),
        "The network": _settings(
            ["network", "loss", "augment", "train", "custom"], ["quick", "small", "strong"]
        ),
        "The baseline": _settings(["lomo", *LEARNERS]),
        "Nights and studies": _settings(["nightly", "studies"]),
        "What a dataset changes": "These apply under every recipe, unless you set them.\n\n"
        + _table(["Dataset", "Changes"], by_dataset),
    }
    return HEAD + "".join(f"\n## {title}\n\n{text}" for title, text in parts.items())


def _settings(names: Sequence[str], recipes: Sequence[str] = ()) -> str:
    fields: dict[str, FieldInfo] = {}
    for name in names:
        if kind := sections()[name]:
            fields |= {f"{name}.{key}": field for key, field in kind.model_fields.items()}
        else:
            fields[name] = Settings.model_fields[name]
    rows = [
        [
            f"`{key}`",
            yaml_value(field.default),
            *(yaml_value(RECIPES[name][key]) if key in RECIPES[name] else "" for name in recipes),
            str(field.description),
        ]
        for key, field in fields.items()
    ]
    return _table(["Setting", "Default", *recipes, "Meaning"], rows)


def _table(head: list[str], rows: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [head, ["---"] * len(head), *rows])


if __name__ == "__main__":
    params = Path("params.yaml")
    params.write_text(render_params(read_changes(params)), "utf-8")
    Path("docs/settings.md").write_text(render_manual(), "utf-8")
