"""Reading params.yaml. Here settings are `changes`: a flat mapping such as {"train.epochs": 5}."""

from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from reid.classic.learners import LEARNERS
from reid.errors import ReidError
from reid.settings.recipes import DATASET_CHANGES, RECIPES, Changes
from reid.settings.schema import Settings, sections
from reid.suggestions import require_choice, suggestion

PARAMS = Path("params.yaml")
M = TypeVar("M", bound=BaseModel)


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        tree = YAML(typ="safe", pure=True).load(path.read_bytes())
    except YAMLError as error:
        raise ReidError(f"{path} is not valid YAML:\n{error}") from error
    if not isinstance(tree, dict):
        raise ReidError(f"{path} should hold lines of the form `name: value`.")
    return tree


def read_changes(path: Path = PARAMS) -> Changes:
    if not path.is_file():
        raise ReidError(
            f"There is no {path} here. Go to a workspace, or make one with `reid init`."
        )
    return flatten(read_yaml(path))


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Changes:
    flat: Changes = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        flat |= flatten(value, f"{name}.") if isinstance(value, Mapping) else {name: value}
    return flat


def known_keys() -> list[str]:
    return [
        key
        for name, kind in sections().items()
        for key in ([f"{name}.{field}" for field in kind.model_fields] if kind else [name])
    ]


def resolve(changes: Changes) -> Settings:
    """Defaults, then the recipe, then the dataset's changes, then the user's that are not null."""
    keys = known_keys()
    unknown = [
        k for k, v in changes.items() if k not in keys and (v is not None or k not in sections())
    ]
    if unknown:
        lines = [f"{key} is not a setting.{suggestion(key, keys)}" for key in unknown]
        raise ReidError("\n".join([*lines, "docs/settings.md lists them all."]))
    given = {key: value for key, value in changes.items() if value is not None}
    recipe, dataset = str(given.get("recipe", "quick")), str(given.get("dataset.name", "demo"))
    require_choice("recipe", recipe, RECIPES)
    tree: dict[str, Any] = {}
    for key, value in {**RECIPES[recipe], **DATASET_CHANGES.get(dataset, {}), **given}.items():
        section, _, name = key.rpartition(".")
        (tree.setdefault(section, {}) if section else tree)[name] = value
    tree["learners"] = {
        name: [validated(kind, values, f"{name}.") for values in combinations(tree.pop(name, {}))]
        for name, kind in LEARNERS.items()
    }
    return validated(Settings, tree)


def combinations(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every way to take one item from each value that is a list."""
    options = [value if isinstance(value, list) and value else [value] for value in values.values()]
    return [dict(zip(values, choice, strict=True)) for choice in product(*options)]


def validated(kind: type[M], values: Mapping[str, Any], prefix: str = "") -> M:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            name = prefix + ".".join(map(str, fault["loc"]))
            value = "" if isinstance(fault["input"], dict) else f" is {fault['input']!r}"
            lines.append(f"{name}{value}: {fault['msg'].removeprefix('Value error, ')}.")
        raise ReidError("\n".join(lines)) from error
