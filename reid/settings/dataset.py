"""Settings of the dataset."""

from pathlib import Path
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveInt, model_validator

from reid.errors import ReidError, suggestion
from reid.settings.section import Section


def known_zone(zone: str) -> str:
    try:
        ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        hint = suggestion(zone, available_timezones())
        raise ReidError(f"There is no time zone {zone}.{hint}") from None
    return zone


Zone = Annotated[str, AfterValidator(known_zone)]


class DatasetSettings(Section):
    """The images, and the protocol that scores them."""

    name: str = "demo"
    """demo, viper, market1501, msmt17, cuhk03 or custom"""
    source: str | list[str] | None = None
    """a URL, an archive, a folder or a manifest; for custom, also a list of them"""
    layout: str | list[str] | None = None
    """custom only: how paths give labels, such as {person}/{camera}/*; or one for each source"""
    timezone: Zone = "UTC"
    """the zone of times that name none, and in which times are shown, such as Europe/Paris"""
    exclude: list[str] = Field(default=[])
    """ids of people to leave out, in quotes, such as ["-1", "unknown"]"""
    labels: Literal["people", "tracks", "none"] = "people"
    """people; or hide the training people's ids, and train on tracks or on none, to measure that"""
    guard_seconds: NonNegativeFloat = 30
    """unlabelled tracks this near in time to a held-out person are kept out of training"""
    keep_days: NonNegativeFloat = 30
    """how old the crops of a deleted video may become; 0 removes them when the video goes"""
    sample: PositiveInt = 50_000
    """most unlabelled images that a run uses; past that it takes a sample, mostly of recent days"""
    splits: str | None = None
    """viper only: a JSON file of trials; without it they are drawn at random"""
    protocol: str | None = None
    """one of the dataset's protocols; see docs/papers.md"""
    trials: PositiveInt | None = None
    """use only so many of a benchmark's trials, to save time"""
    fraction: float = Field(default=1, gt=0, le=1)
    """keep this share of the people, for quick studies"""
    score_on: Literal["test", "validation"] = "test"
    """test, or validation when choosing settings"""

    @property
    def sources(self) -> list[str]:
        return [self.source] if isinstance(self.source, str) else self.source or []

    @property
    def local_sources(self) -> list[Path]:
        return [path for path in (Path(s).expanduser() for s in self.sources) if path.exists()]

    @property
    def retention(self) -> str:
        until = f"they are {self.keep_days:g} days old" if self.keep_days else "the next run"
        return f"The crops of a deleted video are kept until {until} (dataset.keep_days)."

    @property
    def layouts(self) -> list[str | None]:
        """One for each source."""
        if isinstance(self.layout, list):
            return list(self.layout)
        return [self.layout] * max(len(self.sources), 1)

    @model_validator(mode="after")
    def _fits_the_dataset(self) -> Self:
        if self.name == "demo" and self.source:
            raise ValueError(
                "demo is drawn, and takes no source. For yours, set the name to custom"
            )
        if self.name != "custom" and (self.layout or isinstance(self.source, list)):
            raise ValueError("a layout and a list of sources are for the dataset custom")
        if isinstance(self.layout, list) and len(self.layout) != len(self.sources):
            raise ValueError("give one layout, or one for each source")
        return self
