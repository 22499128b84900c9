"""Commands that use a model or a gallery. Most need no workspace."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from reid.cli.options import Device, Json, Layout, ModelOrChampion, Output, Timezone, echo_json
from reid.errors import ReidError

app = typer.Typer()
Moment = Annotated[str | None, Option(help="A date such as 2026-01-14T08:00, or seconds.")]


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
    from reid.search.keeping import expire_gallery

    dropped, left = expire_gallery(gallery, days)
    typer.echo(f"{gallery}: {dropped} images dropped, and {left} kept")


@app.command()
def evaluate(
    file: Path,
    rerank: Annotated[bool, Option("--rerank", help="Apply k-reciprocal re-ranking.")] = False,
    as_json: Json = False,
) -> None:
    """Score a feature table, whoever made it."""
    from reid import api
    from reid.report.terminal import evaluation_text

    scores = api.evaluate(file, rerank=rerank)
    if as_json:
        echo_json(scores)
    else:
        typer.echo(evaluation_text(file.stem, scores, rerank))


@app.command()
def search(
    images: Annotated[list[Path] | None, Argument()] = None,
    gallery: Annotated[
        Path | None,
        Option(help="A feature table from `reid embed`. [default: the workspace's own]"),
    ] = None,
    together: Annotated[
        bool, Option("--together", help="The images show one person, and make one query.")
    ] = False,
    track: Annotated[
        list[str] | None, Option(help="Search for a track of the gallery, as CAMERA/TRACK.")
    ] = None,
    top: Annotated[int, Option(min=1, help="How many to rank.")] = 10,
    by: Annotated[Literal["image", "person", "track"], Option(help="What to rank.")] = "image",
    camera: Annotated[list[str] | None, Option(help="Only this camera. May be repeated.")] = None,
    since: Moment = None,
    until: Moment = None,
    timezone: Annotated[
        str | None,
        Option(help="The zone of those two, and of the times shown. [default: the gallery's]"),
    ] = None,
    sheet: Annotated[Path, Option(help="Where to save the contact sheet.")] = Path("search.png"),
    model: Annotated[str | None, Option(help="Where the gallery's model is, if it moved.")] = None,
    approximate: Annotated[
        bool, Option("--approximate", help="Use a FAISS index, for large galleries.")
    ] = False,
    false_match_rate: Annotated[float, Option(help="The share of strangers who may match.")] = 0.05,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Rank a gallery by its distance from each image."""
    from reid import api
    from reid.report.terminal import search_text

    if not images and not track:
        raise ReidError("Name an image to search for, or a --track.")
    answers = api.search(
        [*(images or []), *map(api.Track, track or [])],
        gallery,
        top=top,
        together=together,
        by=by,
        cameras=camera,
        since=since,
        until=until,
        timezone=timezone,
        sheet=sheet,
        model=model,
        approximate=approximate,
        false_match_rate=false_match_rate,
        device=device,
    )
    if as_json:
        echo_json([asdict(answer) for answer in answers])
    else:
        typer.echo("\n\n".join([*map(search_text, answers), f"Contact sheet: {sheet}"]))


@app.command()
def serve(
    gallery: Annotated[
        Path | None, Option(help="The gallery to search. [default: the workspace's own]")
    ] = None,
    port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 8765,
    device: Device = "auto",
) -> None:
    """Serve the search and review pages, and a JSON search endpoint, on 127.0.0.1."""
    from reid.web.server import serve
    from reid.workspace.paths import Workspace

    serve(Workspace.here(), gallery, port, device)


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
