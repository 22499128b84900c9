"""Writing params.yaml from the schema, so that the file and its comments cannot fall behind.

`dvc exp run -S` can set only keys that the file has. So each section ends with a YAML merge of the
names of its other settings, which a line above it may override. Each is an empty mapping, which
`dvc exp show` gives no column. One that takes a list is null, since `-S` needs that for lists.
"""

import json
import re
import textwrap
from collections.abc import Mapping
from typing import Any

from pydantic.fields import FieldInfo

from reid.settings.recipes import Changes
from reid.settings.schema import CUSTOM, Settings, sections

HEAD = """\
# The usual settings. null takes the recipe's value, and `reid settings` shows what will run.
# A section's other settings are named after `<<`. To set one, add a line for it to that section.
"""
REST = "# The remaining sections. docs/settings.md explains every setting."
COMMON = (
    "recipe",
    "seed",
    "dataset.name",
    "dataset.source",
    "dataset.layout",
    "methods.two_branch",
    "methods.lomo",
    "methods.learners",
    "network.backbone",
    "train.epochs",
    "train.device",
    "nightly.cron",
    "nightly.timezone",
)
NO_BREAK = "\0"  # A space at which a line is not wrapped.
BY_RECIPE = ("network.backbone", "train.epochs")


def render_params(changes: Changes) -> str:
    """The common settings and those in `changes`, each with its help."""
    values = {key: value for key, value in changes.items() if value is not None}
    first = list(dict.fromkeys(key.split(".")[0] for key in COMMON))
    rest = [name for name in sections() if name not in first]
    parts = [HEAD.rstrip(), *(_section(name, values) for name in first), REST]
    return "\n\n".join(parts) + "\n" + "\n".join(_section(name, values) for name in rest) + "\n"


def render_effective(values: Mapping[str, Any]) -> str:
    return "\n".join(f"{key}: {yaml_value(value)}" for key, value in values.items())


def _section(name: str, values: Changes) -> str:
    kind = sections()[name]
    if name == CUSTOM:
        own = {key.partition(".")[2]: v for key, v in values.items() if key.startswith(f"{name}.")}
        head = f"{name + ':':<22}  # {Settings.model_fields[name].description}"
        return "\n".join([head, *(f"  {key}: {yaml_value(value)}" for key, value in own.items())])
    if kind is None:
        return _line(name, Settings.model_fields[name], values)
    lines, others = [f"{name}:"], []
    for field_name, field in kind.model_fields.items():
        key = f"{name}.{field_name}"
        if key in COMMON or key in values:
            lines.append(_line(key, field, values))
        else:
            takes_a_list = "list[" in str(field.annotation)
            others.append(field_name if takes_a_list else f"{field_name}:{NO_BREAK}{{}}")
    if others:
        merge = f"<<: {{{', '.join(others)}}}"
        lines += textwrap.wrap(merge, 100, initial_indent="  ", subsequent_indent=" " * 7)
    return "\n".join(lines).replace(NO_BREAK, " ")


def _line(key: str, field: FieldInfo, values: Changes) -> str:
    value = values.get(key, None if key in BY_RECIPE else field.default)
    entry = f"{'  ' * key.count('.')}{key.split('.')[-1]}: {yaml_value(value)}"
    return f"{entry:<22}  # {field.description}"


def yaml_value(value: Any) -> str:
    """JSON is YAML; plain words lose their quotes."""
    if isinstance(value, list):
        return f"[{', '.join(map(yaml_value, value))}]"
    if isinstance(value, str) and re.fullmatch(r"(?!null$|true$|false$)[a-z]\w*", value, re.A):
        return value
    return json.dumps(value, ensure_ascii=False)
