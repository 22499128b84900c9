"""Options that several commands share."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

MODEL_HELP = "lomo, a model folder, an ONNX file, or an MLflow URI such as models:/reid@champion."
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
ModelOrChampion = Annotated[str | None, Option(help=f"{MODEL_HELP} [default: the champion]")]
Layout = Annotated[
    str | None,
    Option(
        help="How paths give labels, such as '{person}/{camera}/*', or for videos '{camera}/*'."
    ),
]
Timezone = Annotated[
    str | None,
    Option(help="The zone of times that name none. [default: the workspace's, or the machine's]"),
]


def echo_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=1, ensure_ascii=False))
