"""A stage's plan: all that it is told, and the file through which settings and code reach DVC."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from reid.storage import digest_of, file_digest


@dataclass(frozen=True)
class Plan:
    task: str
    settings: dict[str, Any]
    code: str

    def key(self, *inputs: Path) -> str:
        """Names the work of this plan on these inputs."""
        return digest_of([asdict(self), *map(file_digest, inputs)])
