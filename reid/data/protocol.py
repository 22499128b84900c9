"""How a dataset is scored."""

from dataclasses import dataclass

RULES = {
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
    rule: a key of RULES.
    single_shot: draw one gallery image for each person, and average over the draws.
    """

    dataset: str
    name: str
    rule: str = "camera"
    single_shot: bool = False

    @property
    def label(self) -> str:
        return f"{self.dataset}/{self.name}"
