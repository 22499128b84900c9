"""Settings of the dataset."""

from typing import Literal

from pydantic import Field, PositiveInt

from reid.section import Section


class DatasetSettings(Section):
    """The images, and the protocol that scores them."""

    name: str = "demo"
    """demo, viper, market1501, cuhk03 or custom"""
    source: str | None = None
    """a URL, an archive, a folder or a manifest"""
    splits: str | None = None
    """viper only: a JSON file of trials; without it they are drawn at random"""
    protocol: str | None = None
    """one of the dataset's protocols; see docs/papers.md"""
    trials: PositiveInt | None = None
    """use only the first trials"""
    fraction: float = Field(default=1, gt=0, le=1)
    """keep this share of the people, for quick studies"""
    score_on: Literal["test", "validation"] = "test"
    """test, or validation when choosing settings"""
