"""docs/settings.md, from the schema. `make settings` rewrites it and the checkout's params.yaml."""

from collections.abc import Sequence
from pathlib import Path

from pydantic.fields import FieldInfo

from reid.classic.learners import LEARNERS
from reid.settings.loading import PARAMS, read_changes
from reid.settings.recipes import DATASET_CHANGES, RECIPES
from reid.settings.schema import Settings, sections
from reid.settings.writing import render_params, yaml_value

HEAD = """\
# Settings

All settings are in `params.yaml`, and are validated before any work starts. A null takes the
recipe's value. The defaults are the `paper` recipe; `quick` and `strong` list only their changes.

A learner's setting may be a list, such as `sltrl.steps: [150, 300]`. In each trial, the
combination with the best mAP on held-out training people is then chosen.
"""


def render_manual() -> str:
    by_dataset = [
        [name, ", ".join(f"`{key}: {yaml_value(value)}`" for key, value in changes.items())]
        for name, changes in DATASET_CHANGES.items()
    ]
    parts = {
        "Data and methods": _settings(["dataset", "recipe", "seed", "methods", "evaluate"]),
        "The network": _settings(["network", "loss", "augment", "train"], ["quick", "strong"]),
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
    PARAMS.write_text(render_params(read_changes()), "utf-8")
    Path("docs/settings.md").write_text(render_manual(), "utf-8")
