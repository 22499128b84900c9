"""Reading params.yaml. Here settings are `changes`: a flat mapping such as {"train.epochs": 5}."""

import math
import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.nodes import CollectionNode

from reid.errors import ReidError, require_choice, suggestion
from reid.models.classic.learners import LEARNERS
from reid.settings.recipes import DATASET_CHANGES, RECIPES, Changes, recipe_in_effect
from reid.settings.schema import CUSTOM, Settings, sections
from reid.settings.section import valid_or_noted

MOST_VALUES = 100_000


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        if _size(YAML(typ="safe", pure=True).compose(text := path.read_bytes()), {}) > MOST_VALUES:
            raise ReidError(f"With its aliases filled in, {path} has over {MOST_VALUES:,} values.")
        tree = YAML(typ="safe", pure=True).load(text)
    except YAMLError as error:
        raise ReidError(f"{path} is not valid YAML:\n{error}") from error
    if not isinstance(tree, dict):
        raise ReidError(f"{path} should hold lines of the form `name: value`.")
    return tree


def _size(node: Any, sizes: dict[int, float]) -> float:
    """Aliases of aliases make a few lines stand for billions of values, or for endlessly many."""
    if id(node) not in sizes:
        sizes[id(node)] = math.inf
        children = node.value if isinstance(node, CollectionNode) else []
        parts = [
            part for child in children for part in (child if isinstance(child, tuple) else [child])
        ]
        sizes[id(node)] = 1 + sum(_size(part, sizes) for part in parts)
    return sizes[id(node)]


def read_changes(path: Path) -> Changes:
    if not path.is_file():
        raise ReidError(
            f"There is no {path.name} here. Go to a workspace, or make one with `reid init`."
        )
    return flatten(read_yaml(path))


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Changes:
    flat: Changes = {}
    for key, value in tree.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping):
            flat |= flatten(value, f"{name}.")
        else:
            flat[name] = value
    return flat


def known_keys(changes: Changes | None = None) -> list[str]:
    """With those under `custom` that the `changes` have. Each must be fit to name a parameter."""
    keys = []
    for name, kind in sections().items():
        if name != CUSTOM:
            keys += [f"{name}.{field}" for field in kind.model_fields] if kind else [name]
    return keys + [key for key in changes or {} if re.fullmatch(rf"{CUSTOM}\.[^\W\d]\w*", key)]


def resolve(changes: Changes) -> Settings:
    """Defaults, then the recipe, then the dataset's changes, then the user's that are not null.

    One error names every setting that is wrong.
    """
    keys = known_keys(changes)
    mistakes = [
        f"{key} is not a setting.{suggestion(key, keys)} docs/settings.md lists them all."
        for key, value in changes.items()
        if key not in keys and not (key in sections() and value is None)  # An empty section.
    ]
    given = {key: value for key, value in changes.items() if key in keys and value is not None}
    recipe = str(given.get("recipe", "quick"))
    dataset = str(given.get("dataset.name", "demo"))
    backbone = str(given["network.backbone"]) if "network.backbone" in given else None
    base = RECIPES.get(recipe_in_effect(recipe, backbone), {})
    tree = _nested(base | DATASET_CHANGES.get(dataset, {}) | given)
    learners: dict[str, list[Any]] = {}
    for name, kind in LEARNERS.items():
        candidates = combinations(tree.pop(name, {}))
        learners[name] = [
            valid_or_noted(kind, values, f"{name}.", mistakes) for values in candidates
        ]
    for name, section in sections().items():
        if section and name in tree:
            tree[name] = valid_or_noted(section, tree[name], f"{name}.", mistakes) or section()
    try:
        require_choice("recipe", recipe, RECIPES)
    except ReidError as error:
        mistakes.append(str(error))
    settings = valid_or_noted(Settings, tree, "", mistakes)
    if mistakes or settings is None:
        raise ReidError("\n".join(dict.fromkeys(mistakes)))
    return settings.model_copy(update={"learners": learners})


def effective(settings: Settings) -> Changes:
    """Every setting with the value that a run uses. A learner's candidates are a list."""
    tree = settings.model_dump()
    for name, candidates in tree.pop("learners").items():
        tree[name] = {}
        for key in candidates[0]:
            options = list(dict.fromkeys(candidate[key] for candidate in candidates))
            tree[name][key] = options if len(options) > 1 else options[0]
    flat = flatten(tree)
    return {key: flat[key] for key in known_keys(flat)}


def combinations(values: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Every way to take one item from each value that is a list."""
    options = [value if isinstance(value, list) and value else [value] for value in values.values()]
    return [dict(zip(values, choice, strict=True)) for choice in product(*options)]


def _nested(changes: Changes) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for key, value in changes.items():
        section, _, name = key.rpartition(".")
        if section:
            tree.setdefault(section, {})[name] = value
        else:
            tree[name] = value
    return tree
