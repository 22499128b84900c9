"""Naming a method's MLflow run so that a person can tell it from the others."""

from typing import Any

from reid.settings.loading import flatten, resolve
from reid.settings.schema import FUSION, NETWORK, Settings

LONGEST = 120


def describe_method(settings: Settings, method: str) -> tuple[str, dict[str, Any]]:
    """The run's name, which lists what differs from the recipe, and all the method's settings."""
    params = _params(settings, method)
    usual = _params(
        resolve({"recipe": settings.recipe, "dataset.name": settings.dataset.name}), method
    )
    words = [method, settings.recipe] if method == NETWORK else [method]
    words += [f"{k.split('.')[-1]}={v}" for k, v in params.items() if v != usual[k]]
    return " ".join(words)[:LONGEST], params


def _params(settings: Settings, method: str) -> dict[str, Any]:
    if method == NETWORK:
        return {"recipe": settings.recipe, **flatten(settings.training.model_dump())}
    if method == FUSION:
        return {"methods.fuse": "+".join(settings.methods.fuse)}
    name = method.removeprefix("lomo_")
    candidates = [candidate.model_dump() for candidate in settings.learners[name]]
    values = {key: list(dict.fromkeys(c[key] for c in candidates)) for key in candidates[0]}
    own = {key: options if len(options) > 1 else options[0] for key, options in values.items()}
    return flatten({"lomo": settings.lomo.model_dump(), name: own, "seed": settings.seed})
