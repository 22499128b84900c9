"""A user's own function, named in the settings as `package.module:function`."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reid.errors import ReidError

# The section `custom` of params.yaml.
Custom = Mapping[str, Any]


def import_from(folder: Path) -> None:
    """Let modules in this folder be found, after all that is installed."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def names_a_function(name: str) -> bool:
    return re.fullmatch(r"\w+(\.\w+)*:\w+", name) is not None


def load_function(name: str) -> Callable[..., Any]:
    module, _, attribute = name.partition(":")
    source_of(name)
    try:
        function = getattr(importlib.import_module(module), attribute, None)
    except (ImportError, SyntaxError) as error:
        raise ReidError(f"{name} cannot be imported: {error}.") from error
    if not inspect.isfunction(function):
        raise ReidError(f"The module {module} has no function {attribute}.")
    return function


def with_settings(name: str, custom: Custom, given: int) -> Callable[..., Any]:
    """The function, with the `custom` settings that it takes. We pass it `given` arguments."""
    function, taken = load_function(name), settings_taken(name, custom)
    try:
        inspect.signature(function).bind(*[None] * given, **taken)
    except TypeError as error:
        raise ReidError(
            f"{name} is called with {given} argument(s), and with the settings under `custom` that "
            f"it names: {error}. See docs/extending.md."
        ) from error
    return partial(function, **taken) if taken else function


def settings_taken(name: str, custom: Custom) -> dict[str, Any]:
    """Those that it has a parameter for; all of them, if it has `**kwargs`."""
    parameters = inspect.signature(load_function(name)).parameters
    takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return {key: value for key, value in custom.items() if takes_all or key in parameters}


def source_of(name: str) -> Path:
    """The file of the function's module, or the folder of its package. Nothing is imported."""
    package = re.split(r"[.:]", name)[0]
    # A model's card names its backbone, and must not be a way to call into Python's own library.
    if package in sys.stdlib_module_names:
        raise ReidError(f"{name} is in Python's own library. Name a function of yours.")
    import_from(Path.cwd())
    if (spec := find_spec(package)) is None:
        raise ReidError(
            f"{name} cannot be imported: there is no module {package}. Put {package}.py in the "
            "workspace, or install its package."
        )
    return Path(next(iter(spec.submodule_search_locations or [str(spec.origin)])))
