"""Naming a method's MLflow run so that a person can tell it from the others."""

from typing import Any

from reid.settings.loading import effective, resolve
from reid.settings.recipes import recipe_in_effect
from reid.settings.schema import FUSION, NETWORK, Settings
from reid.settings.training import HARDWARE, Training
from reid.settings.unused import without_effect


def describe_method(settings: Settings, method: str) -> tuple[str, dict[str, Any]]:
    """The run's name, which lists what differs from the recipe, and all the method's settings."""
    params = _params(settings, method)
    recipe = recipe_in_effect(settings.recipe, settings.network.backbone)
    usual = _params(resolve({"recipe": recipe, "dataset.name": settings.dataset.name}), method)
    words = [method, recipe] if method == NETWORK else [method]
    for key, value in params.items():
        if value != usual.get(key) and key != "recipe":
            words.append(f"{key.split('.')[-1]}={value}".replace(" ", ""))
    return " ".join(words), params


def _params(settings: Settings, method: str) -> dict[str, Any]:
    """Without those that had no effect, and the hardware's, which a restored model never saw."""
    if method == FUSION:
        return {"methods.fuse": "+".join(settings.methods.fuse)}
    if method == NETWORK:
        wanted = {"recipe", "dataset.labels", *Training.model_fields}
    else:
        wanted = {"lomo", method.removeprefix("lomo_"), "seed"}
    left_out = {*(f"train.{name}" for name in HARDWARE), *without_effect(settings)}
    return {
        key: value
        for key, value in effective(settings).items()
        if {key, key.split(".")[0]} & wanted and key not in left_out
    }
