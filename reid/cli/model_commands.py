"""Commands that use a model or a feature table. They need no workspace."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from reid.cli.workspace_commands import Json, Layout

app = typer.Typer()
MODEL_HELP = "lomo, a model folder, or an MLflow URI such as models:/reid@champion."
Output = Annotated[Path, Option("--output", "-o", help="The file to write.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]


@app.command()
def embed(
    source: str,
    output: Output,
    model: Annotated[str | None, Option(help=f"{MODEL_HELP} [default: the champion]")] = None,
    extend: Annotated[
        bool, Option("--extend", help="Add new images to the file, with the model that made it.")
    ] = False,
    force: Annotated[
        bool, Option("--force", help="Replace a gallery that holds other images.")
    ] = False,
    layout: Layout = None,
    device: Device = "auto",
) -> None:
    """Turn images, labelled or not, into a feature table."""
    from reid import api

    table = api.embed(
        source, output, model, extend=extend, force=force, layout=layout, device=device
    )
    typer.echo(f"{output}: {len(table)} images, embedded by {table.model['uri']}")


@app.command()
def reembed(
    gallery: Path,
    model: Annotated[str | None, Option(help=f"{MODEL_HELP} [default: the champion]")] = None,
    device: Device = "auto",
) -> None:
    """Move a gallery to another model, such as the new champion."""
    from reid import api

    table = api.reembed(gallery, model, device=device)
    typer.echo(f"{gallery}: {len(table)} images, embedded by {table.model['uri']}")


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
    typer.echo(json.dumps(scores) if as_json else evaluation_text(file.stem, scores, rerank))


@app.command()
def search(
    images: list[Path],
    gallery: Annotated[Path, Option(help="A feature table from `reid embed`.")],
    top: Annotated[int, Option(min=1, help="How many images to rank.")] = 10,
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

    answers = api.search(
        images,
        gallery,
        top=top,
        sheet=sheet,
        model=model,
        approximate=approximate,
        false_match_rate=false_match_rate,
        device=device,
    )
    if as_json:
        typer.echo(json.dumps([asdict(answer) for answer in answers], indent=1, ensure_ascii=False))
    else:
        typer.echo("\n\n".join([*map(search_text, answers), f"Contact sheet: {sheet}"]))


@app.command()
def export(model: str, output: Output) -> None:
    """Write a network as ONNX, and check it against PyTorch."""
    from reid import api

    error = api.export(model, output)
    typer.echo(f"{output}: agrees with PyTorch to a relative error of {error:.1e}")
