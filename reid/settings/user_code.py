"""A user's own function, named in the settings as `package.module:function`."""

import importlib
import inspect
import re
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from reid.errors import ReidError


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
