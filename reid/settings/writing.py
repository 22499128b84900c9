"""Writing params.yaml from the schema, so that the file and its comments cannot fall behind."""

import json
import re
from typing import Any

from reid.settings.recipes import Changes
from reid.settings.schema import Settings, sections

HEAD = """\
# Every setting of the pipeline. null means the recipe's value; docs/settings.md lists those.
# A learner's setting may be a list, from which held-out training people choose.
"""
SHOWN = (
    "dataset.name",
    "recipe",
    "seed",
    "methods.two_branch",
    "methods.lomo",
    "methods.learners",
    "nightly.cron",
    "nightly.timezone",
)


def render_params(changes: Changes) -> str:
    def line(key: str, field: Any) -> str:
        value = changes.get(key, field.default if key in SHOWN else None)
        entry = f"{'  ' * key.count('.')}{key.split('.')[-1]}: {yaml_value(value)}"
        return f"{entry:<28}  # {field.description}\n"

    text = HEAD
    for name, kind in sections().items():
        if kind is None:
            text += "\n" + line(name, Settings.model_fields[name])
        else:
            text += f"\n# {(kind.__doc__ or name).splitlines()[0]}\n{name}:\n"
            text += "".join(line(f"{name}.{k}", field) for k, field in kind.model_fields.items())
    return text


def yaml_value(value: Any) -> str:
    """JSON is YAML; plain words lose their quotes."""
    if isinstance(value, list):
        return f"[{', '.join(map(yaml_value, value))}]"
    word = isinstance(value, str) and re.fullmatch(r"(?!null$|true$|false$)[a-z]\w*", value, re.A)
    return value if word else json.dumps(value, ensure_ascii=False)
