"""flows/dvc.yaml. The inner stages need their own file, or the outer DVC would run them."""

import io
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from reid.flows.dvc.stages import HERE, Stage

IN_GIT = (HERE.headline, HERE.metrics, HERE.cmc)


def inner_file(stages: list[Stage], cached: bool = True) -> str:
    def out(path: Path) -> Any:
        name = path.as_posix()
        return name if cached and path not in IN_GIT else {name: {"cache": False}}

    tree = {
        stage.name: {
            "cmd": f"reid stage {stage.name}",
            "wdir": "..",
            "deps": [path.as_posix() for path in (HERE.plan(stage.name), *stage.deps)],
            "outs": [out(path) for path in stage.outs],
        }
        for stage in stages
    }
    text = io.StringIO()
    YAML().dump({"stages": tree}, text)
    return f"# Written by the flow stage. Change params.yaml instead.\n{text.getvalue()}"
