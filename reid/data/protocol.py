"""How a dataset is scored."""

from dataclasses import dataclass
from typing import Literal

Rule = Literal["camera", "track", "near-duplicate", "self"]
RULES: dict[Rule, str] = {
    "camera": "a match from the query's own camera is ignored",
    "track": "a match from the query's own track is ignored",
    "near-duplicate": "a near-duplicate of the query is ignored",
    "self": "only the query itself is ignored",
}
GROUP_COLUMNS = {
    "camera": "camera_id",
    "track": "track_id",
    "near-duplicate": "track_id",
    "self": "image_id",
}


@dataclass(frozen=True)
class Protocol:
    """Scores are comparable only under the same `dataset` and `name`.

    dataset: the dataset's name, with a suffix if this is not its whole, official content.
    rule: which of a query's matches are ignored.
    single_shot: draw one gallery image for each person, and average over the draws.
    """

    dataset: str
    name: str
    rule: Rule = "camera"
    single_shot: bool = False

    @classmethod
    def under(cls, dataset: str, rule: Rule) -> "Protocol":
        """That of own data, which is named for its rule."""
        return cls(dataset, f"cross-{rule}", rule)

    @property
    def label(self) -> str:
        return f"{self.dataset}/{self.name}"
