"""The history of the champion: every promotion and rollback, in a list that only grows.

It lies in the registered model's tags, so that all who share a store read the same one.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Literal

from mlflow.entities.model_registry import ModelVersion

TAG = "reid.history."
Cause = Literal["gate", "hand", "rollback", "alias"]
# Release 0.3 kept these tags in place of a history: two on versions, and one on the model.
REPLACED, BY_HAND, HOLD = "reid.replaced", "reid.promoted_by_hand", "reid.hold"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@dataclass(frozen=True)
class Change:
    """`version` became champion in place of `previous`. Either is None for no champion."""

    cause: Cause
    version: int | None
    previous: int | None
    time: str = field(default_factory=now)

    @property
    def reason(self) -> str:
        """Why `version` is champion."""
        return {
            "gate": f"It was promoted by the gate at {self.time}.",
            "hand": f"It was promoted by hand at {self.time}.",
            "rollback": f"It returned when version {self.previous} was rolled back at {self.time}.",
            "alias": f"The alias was moved to it in MLflow, which was noticed at {self.time}.",
        }[self.cause]

    def as_tag(self, number: int) -> tuple[str, str]:
        return f"{TAG}{number:05}", json.dumps(asdict(self))


def changes_in(tags: Mapping[str, str]) -> list[Change]:
    return [Change(**json.loads(tags[name])) for name in sorted(tags) if name.startswith(TAG)]


def predecessor(history: Sequence[Change]) -> int | None:
    """Whom a rollback would bring back: the last other champion that was not rolled back itself."""
    line: list[int | None] = []
    for change in history:
        gone = [change.version, change.previous if change.cause == "rollback" else None]
        line = [*(version for version in line if version not in gone), change.version]
    return line[-2] if len(line) > 1 else None


def hold(history: Sequence[Change]) -> str | None:
    """Why nights promote nothing, if the last change was a rollback."""
    if history and (last := history[-1]).cause == "rollback":
        return f"Version {last.previous} was rolled back at {last.time}"
    return None


def from_release_0_3(
    versions: Sequence[ModelVersion], champion: int, held: str | None
) -> list[Change]:
    """The line that leads to the champion, and the rollback that is in force, if any."""
    by_number = {int(version.version): version for version in versions}
    rolled_back = int(held.split()[1]) if held else None
    history: list[Change] = []
    number: int | None = rolled_back or champion
    while number in by_number and number not in [change.version for change in history]:
        assert number is not None
        version = by_number[number]
        if REPLACED not in version.tags:
            break
        previous = None if version.tags[REPLACED] == "none" else int(version.tags[REPLACED])
        made = datetime.fromtimestamp(version.creation_timestamp // 1000, UTC).isoformat()
        cause: Cause = "hand" if BY_HAND in version.tags else "gate"
        history.insert(0, Change(cause, number, previous, version.tags.get(BY_HAND, made)))
        number = previous
    if held:
        history.append(Change("rollback", champion, rolled_back, held.split()[-1]))
    return history
