"""A study: rows of settings to run and compare. The papers' tables and users' files are alike."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from reid.errors import require_choice
from reid.settings.loading import combinations, flatten, read_yaml
from reid.settings.recipes import Changes
from reid.settings.schema import FUSION, NETWORK
from reid.settings.section import Section, validated

BUILT_IN = Path(__file__).parent
PAPER_TABLES = (
    "losses",
    "stripes",
    "branches",
    "cuhk03",
    "learners",
    "sltrl-losses",
    "activations",
)


class Row(Section):
    method: str | None = None
    settings: dict[str, Any] = Field(default={})
    published: dict[str, float] = Field(default={})


class Study(Section):
    """dataset, recipe: the paper's. `reference`: the row against which the others are measured.

    `grid` adds a row for every combination of its lists. `dataset_settings` apply only on the
    paper's dataset.
    """

    title: str = ""
    dataset: str | None = None
    recipe: str | None = None
    method: str = NETWORK
    settings: dict[str, Any] = Field(default={})
    dataset_settings: dict[str, Any] = Field(default={})
    rows: dict[str, Row] = Field(default={})
    grid: dict[str, Any] = Field(default={})
    reference: str | None = None

    @model_validator(mode="after")
    def _has_rows(self) -> Self:
        if not self.all_rows():
            raise ValueError("a study needs `rows` or a `grid`")
        if self.reference is not None:
            require_choice("reference", self.reference, self.all_rows())
        return self

    def all_rows(self) -> dict[str, Row]:
        cells = combinations(flatten(self.grid)) if self.grid else []
        named = {" ".join(f"{key}={value}" for key, value in cell.items()): cell for cell in cells}
        return {**self.rows, **{name: Row(settings=cell) for name, cell in named.items()}}

    def published(self, name: str) -> dict[str, float]:
        """A row's figures stand beside both query directions: the paper does not say its own."""
        return self.all_rows().get(name.removesuffix("/reversed"), Row()).published

    def recipe_for(self, recipe: str) -> str:
        """The two-branch paper's tables are about ResNets, so `small` stands in for `quick`."""
        return "small" if (self.recipe, recipe) == ("paper", "quick") else recipe

    def changes(self, row: Row, dataset: str) -> Changes:
        """A row's settings, with every method switched off that it does not need."""
        method = row.method or self.method
        own = flatten(self.dataset_settings) if dataset == self.dataset else {}
        changes = {**flatten(self.settings), **own, **flatten(row.settings)}
        needed = changes.get("methods.fuse", []) if method == FUSION else [method]
        return {
            **changes,
            "methods.two_branch": NETWORK in needed,
            "methods.lomo": True,
            "methods.learners": [name.removeprefix("lomo_") for name in needed if name != NETWORK],
            "methods.fuse": needed if method == FUSION else [],
        }


def load_study(name: str) -> tuple[str, Study]:
    """A built-in study by its name, or a user's by its file; and the name of its results."""
    path = Path(name)
    if path.suffix not in (".yaml", ".yml"):
        require_choice("The study", name, [*sorted(p.stem for p in BUILT_IN.glob("*.yaml")), "all"])
        path = BUILT_IN / f"{name}.yaml"
    return path.stem, validated(Study, read_yaml(path), f"{path.name}: ")
