"""Settings of the descriptor and of its PCA."""

from typing import Literal

from pydantic import Field, PositiveInt

from reid.settings.section import Section


class LomoSettings(Section):
    """The descriptor, and the PCA that all learners share."""

    retinex: bool = True
    """count colours in the Retinex image"""
    descriptor: Literal["standard", "rich"] = "standard"
    """standard, or rich: more colour blocks, averaged with the mirrored image"""
    components: PositiveInt = 1000
    """principal components to keep"""
    sample: int = Field(default=6000, ge=2)
    """most training images on which the PCA is fitted"""
