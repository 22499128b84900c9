"""The base of every group of settings, and validating one."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from reid.errors import ReidError


class Section(BaseModel):
    """Frozen, strict about unknown keys, and documented by the docstring under each field."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )


def validated[M: BaseModel](kind: type[M], values: Mapping[str, Any], prefix: str = "") -> M:
    mistakes: list[str] = []
    if (valid := valid_or_noted(kind, values, prefix, mistakes)) is None:
        raise ReidError("\n".join(mistakes))
    return valid


def valid_or_noted[M: BaseModel](
    kind: type[M], values: Mapping[str, Any], prefix: str, mistakes: list[str]
) -> M | None:
    """The validated values; or None, with a line added to `mistakes` for each."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        for fault in error.errors():
            cause = fault.get("ctx", {}).get("error")
            if isinstance(cause, ReidError):
                mistakes.append(str(cause))
                continue
            name = (prefix + ".".join(map(str, fault["loc"]))).rstrip(".: ")
            value = "" if isinstance(fault["input"], dict) else f" is {fault['input']!r}"
            mistakes.append(f"{name}{value}: {cause or fault['msg']}.")
        return None
