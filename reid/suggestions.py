"""Helping with a misspelt name."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from reid.errors import ReidError


def suggestion(name: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    close = get_close_matches(name, list(choices), 1, cutoff)
    return f" Did you mean {close[0]}?" if close else ""


def require_choice(what: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        hint = suggestion(name, choices)
        raise ReidError(f"{what} cannot be {name}.{hint} The choices are: {', '.join(choices)}.")
