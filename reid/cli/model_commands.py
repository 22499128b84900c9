"""Commands that make or score a gallery, or write a model. Most need no workspace."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from reid.cli.options import Device, Json, Layout, ModelOrChampion, Output, Timezone, echo_json

app = typer.Typer()


@app.command()
def embed(
    source: str,
    output: Output,
    model: ModelOrChampion = None,
    extend: Annotated[
        bool, Option("--extend", help="Add new images to the file, with the model that made it.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Go on although the gallery loses many images.")
    ] = False,
    layout: Layout = None,
    keep_days: Annotated[float | None, Option(help="Drop images once they are this old.")] = None,
    timezone: Timezone = None,
    device: Device = "auto",
) -> None:
    """Turn images, labelled or not, into a feature table."""
    from reid import api

    table = api.embed(
        source,
        output,
        model,
        extend=extend,
        force=force,
        layout=layout,
        keep_days=keep_days,
        timezone=timezone,
        device=device,
    )
    typer.echo(f"{output}: {len(table)} images, embedded by {table.model['uri']}")


@app.command()
def reembed(gallery: Path, model: ModelOrChampion = None, device: Device = "auto") -> None:
    """Move a gallery to another model, such as the new champion."""
    from reid import api

    table = api.reembed(gallery, model, device=device)
    typer.echo(f"{gallery}: {len(table)} images, embedded by {table.model['uri']}")


@app.command()
def expire(gallery: Path, days: Annotated[float, Option(help="The greatest age to keep.")]) -> None:
    """Drop a gallery's older images, now and whenever it is written again."""
    from reid.search.gallery_files import expire_gallery

    dropped, left = expire_gallery(gallery, days)
    typer.echo(f"{gallery}: {dropped} images dropped, and {left} kept")


@app.command()
def evaluate(
    file: Path,
    rerank: Annotated[bool, Option("--rerank", help="Apply k-reciprocal re-ranking.")] = False,
    as_json: Json = False,
) -> None:
    """Score a feature table, as Parquet or .npz, whoever made it."""
    from reid import api
    from reid.report.terminal import evaluation_text

    scores = api.evaluate(file, rerank=rerank)
    if as_json:
        echo_json(scores)
    else:
        typer.echo(evaluation_text(file.stem, scores, rerank))


@app.command()
def explain(model: str, images: list[Path], output: Output) -> None:
    """Draw where each branch of a network looks in each image."""
    from reid import api

    api.explain(model, images, output)
    typer.echo(f"{output}: the activation maps of {len(images)} image(s)")


@app.command()
def declare(
    model: Annotated[Path, Argument(help="Somebody else's ONNX file.")],
    output: Output,
    takes: Annotated[str, Option(help="rgb or bgr, then -imagenet, -1 or -255, as in bgr-255.")],
) -> None:
    """Copy an ONNX model with a note of the input that it expects, where its graph does not say."""
    from reid.models.onnx_inputs import declare

    declare(model, output, takes)
    typer.echo(f"{output}: it will be given {takes}")


@app.command()
def export(
    model: str,
    output: Output,
    input: Annotated[
        Literal["uint8", "float"], Option(help="Bytes (N, H, W, 3), or what trackers give.")
    ] = "uint8",
    int8: Annotated[
        bool, Option("--int8", help="Quantise it, with the workspace's images.")
    ] = False,
) -> None:
    """Write a network as ONNX, and check it against PyTorch."""
    from reid import api

    error = api.export(model, output, input=input, int8=int8)
    subject = "before quantising, it agreed" if int8 else "agrees"
    typer.echo(f"{output}: {subject} with PyTorch to a relative error of {error:.1e}")
