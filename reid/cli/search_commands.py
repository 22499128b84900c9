"""Commands that ask a gallery who is who."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from reid.cli.options import Device, Json, Output, echo_json
from reid.errors import ReidError

app = typer.Typer()
Moment = Annotated[
    str | None, Option(help="A time such as 2026-01-14T08:00, a whole day, today, or seconds.")
]
Gallery = Annotated[
    Path | None, Option(help="A feature table from `reid embed`. [default: the workspace's own]")
]


@app.command()
def search(
    images: Annotated[list[Path] | None, Argument()] = None,
    gallery: Gallery = None,
    together: Annotated[
        bool, Option("--together", help="The images show one person, and make one query.")
    ] = False,
    track: Annotated[
        list[str] | None, Option(help="Search for a track of the gallery, as CAMERA/TRACK.")
    ] = None,
    box: Annotated[
        str | None, Option(help="Where the person is in a frame: LEFT,TOP,WIDTH,HEIGHT.")
    ] = None,
    timeline: Annotated[
        bool, Option("--timeline", help="List the person's tracks in the order of time.")
    ] = False,
    accept: Annotated[
        list[str] | None, Option(help="A track that shows the person, to be searched with.")
    ] = None,
    strike: Annotated[
        list[str] | None, Option(help="A track that shows somebody else, to be left out.")
    ] = None,
    export: Annotated[Path | None, Option(help="Also write the result as .csv or .html.")] = None,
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
    from reid.report.search_text import answer_json, search_text

    if not images and not track:
        raise ReidError("Name an image to search for, or a --track.")
    answers = api.search(
        [*(images or []), *map(api.Track, track or [])],
        gallery,
        top=top,
        box=box,
        timeline=timeline,
        accept=accept,
        strike=strike,
        export=export,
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
        echo_json(list(map(answer_json, answers)))
    else:
        typer.echo("\n\n".join([*map(search_text, answers), f"Contact sheet: {sheet}"]))


@app.command()
def serve(
    gallery: Gallery = None,
    port: Annotated[int, Option(min=1, max=65535, help="The port on 127.0.0.1.")] = 8765,
    device: Device = "auto",
) -> None:
    """Serve the search and review pages, and a JSON search endpoint, on 127.0.0.1."""
    from reid.web.server import serve
    from reid.workspace.paths import Workspace

    serve(Workspace.here(), gallery, port, device)


@app.command()
def link(output: Output, gallery: Gallery = None, device: Device = "auto") -> None:
    """Give each track a person across cameras, and write the rows with a column `group`."""
    from reid import api

    links = api.link(gallery, output, device=device)
    rows, quality = links.rows, links.quality
    across = (rows.camera_id.groupby(rows.group).nunique() > 1).sum()
    typer.echo(
        f"{output}: {len(rows):,} images in {rows.group.nunique():,} groups, of which {across:,} "
        "span several cameras. A group is a guess."
    )
    if quality:
        typer.echo(
            f"With their labels hidden, {quality.people} people whom the model has not trained on "
            f"are linked with an IDF1 of {quality.idf1:.1f}. Of the links across cameras, "
            f"{quality.precision:.1f}% are right, and {quality.recall:.1f}% of the right ones are "
            "found."
        )
