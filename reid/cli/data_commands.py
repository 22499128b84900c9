"""Commands that look at data, prepare it, or make a workspace for it."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from reid.cli.options import Json, Layout, Timezone, echo_json
from reid.errors import USER_ERROR_EXIT, ReidError
from reid.settings.recipes import Changes

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    dataset: Annotated[
        str | None,
        Option(help="demo, viper, market1501, msmt17, cuhk03 or custom. [default: by the source]"),
    ] = None,
    source: Annotated[
        list[str] | None, Option(help="A URL, an archive, a folder or a manifest. May be repeated.")
    ] = None,
    layout: Layout = None,
    splits: Annotated[str | None, Option(help="VIPeR's trials, as a JSON file.")] = None,
    recipe: Annotated[str, Option(help="quick, small, paper or strong.")] = "quick",
    timezone: Annotated[
        str | None, Option(help="The zone of times that name none. [default: the machine's]")
    ] = None,
) -> None:
    """Make a workspace in which `dvc repro` works."""
    from reid.data.sources.video.layouts import is_video_layout
    from reid.record.checking import settle_reading
    from reid.settings.loading import resolve
    from reid.workspace.init import init_workspace
    from reid.workspace.zones import machine_zone

    changes = _dataset_changes(dataset, source or [], layout, timezone or machine_zone())
    data, reading = settle_reading(resolve(changes).dataset, named=dataset is not None)
    changes |= {"dataset.name": data.name, "dataset.layout": data.layout, "dataset.splits": splits}
    init_workspace(folder, {**changes, "recipe": recipe})
    if reading:
        typer.echo(f"{reading}\n")
    if any(map(is_video_layout, data.layouts)):
        typer.echo(f"{data.retention}\n")
    typer.echo(f"Made a workspace for {data.name}. Next:")
    typer.echo(f"  cd {shlex.quote(str(folder))}\n  dvc repro")


@app.command()
def check(
    source: list[str],
    dataset: Annotated[
        str | None, Option(help="Read it as this dataset. [default: by its layout]")
    ] = None,
    layout: Layout = None,
    timezone: Timezone = None,
    as_json: Json = False,
) -> None:
    """Read a dataset, and report its counts, its problems and its protocol."""
    from reid.record.archive import Archive
    from reid.record.checking import check_source
    from reid.report.terminal import check_text
    from reid.settings.loading import read_changes, resolve
    from reid.workspace.paths import Workspace
    from reid.workspace.zones import zone_of

    workspace, archive, video = Workspace.here(), None, None
    here = resolve(read_changes(workspace.params) if workspace.params.exists() else {})
    changes = _dataset_changes(dataset, source, layout, zone_of(workspace, timezone))
    data, named = resolve(changes).dataset, dataset is not None
    folders = [[Path(s).expanduser().resolve() for s in d.sources] for d in (data, here.dataset)]
    if folders[0] == folders[1] and not (dataset or layout or timezone):
        data, named = here.dataset, True  # The workspace's own source is read as its runs read it.
        archive, video = Archive(workspace), here.video
    report = check_source(data, here.train.people_per_batch, named, archive, video)
    if as_json:
        echo_json(report)
    else:
        typer.echo(check_text(report))
    if not report["usable"]:
        raise typer.Exit(USER_ERROR_EXIT)


@app.command()
def crop(
    video: Annotated[Path, Argument(metavar="VIDEO_OR_FRAMES")],
    output: Annotated[Path, Option("--output", "-o", help="The folder to write to.")],
    camera: Annotated[str, Option(help="The name of the camera.")],
    boxes: Annotated[
        Path | None, Option(help="A tracker's file or folder. [default: detect and track]")
    ] = None,
    columns: Annotated[
        str | None, Option(help="The boxes' columns, such as frame,id,class,x1,y1,x2,y2.")
    ] = None,
    person_class: Annotated[int | None, Option(help="The number of the class to keep.")] = None,
    detector: Annotated[
        str | None, Option(help="A Hugging Face detector, or an ONNX file.")
    ] = None,
    detect_every: Annotated[int | None, Option(help="Detect on every nth frame.")] = None,
    crops_per_track: Annotated[int | None, Option(help="Most crops to keep of a track.")] = None,
    min_height: Annotated[int | None, Option(help="Drop boxes with fewer rows of pixels.")] = None,
    fps: Annotated[float | None, Option(min=1e-3, help="The rate of a folder of frames.")] = None,
    timezone: Timezone = None,
) -> None:
    """Cut a few good crops of each tracked person from a video, and list them in a manifest."""
    from reid.data.sources.video.cropping import MANIFEST, crop_video
    from reid.data.sources.video.frames import BadVideoError
    from reid.settings.section import validated
    from reid.settings.video import VideoSettings
    from reid.workspace.paths import Workspace
    from reid.workspace.zones import zone_of

    given = {
        "columns": columns,
        "person_class": person_class,
        "detector": detector,
        "detect_every": detect_every,
        "crops_per_track": crops_per_track,
        "min_height": min_height,
    }
    settings = validated(VideoSettings, {name: x for name, x in given.items() if x is not None})
    if not camera.strip():
        raise ReidError("The camera needs a name.")
    zone = zone_of(Workspace.here(), timezone)
    try:
        rows = crop_video(video, output, camera, boxes, settings, fps, zone=zone).rows
    except BadVideoError as error:
        raise ReidError(f"{video} cannot be cropped: {error}.") from error
    typer.echo(f"{output / MANIFEST}: {len(rows)} crops of {rows.track_id.nunique()} tracks")


@app.command()
def settings(as_json: Json = False) -> None:
    """Print every setting of this workspace, with the value that a run will use."""
    from reid.settings.loading import effective
    from reid.settings.writing import render_effective
    from reid.workspace.checking import checked
    from reid.workspace.paths import Workspace

    values = effective(checked(Workspace.here()))
    if as_json:
        echo_json(values)
    else:
        typer.echo(render_effective(values))


@app.command()
def forget(
    person: Annotated[str, Argument(help="A person's id, or a track as CAMERA/TRACK.")],
    gallery: Annotated[
        list[Path] | None, Option(help="A gallery that was made elsewhere. May be repeated.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Remove one person from the workspace and its galleries, and keep them out."""
    from reid.retention.forgetting import forget
    from reid.workspace.paths import Workspace

    def confirm(description: str) -> None:
        typer.echo(description)
        if sys.stdin.isatty() and not yes:
            typer.confirm("Remove them for good?", abort=True)

    typer.echo(forget(Workspace.here(), person, gallery or [], confirm))


def _dataset_changes(
    name: str | None, sources: list[str], layout: str | None, zone: str
) -> Changes:
    return {
        "dataset.name": name or ("custom" if sources else "demo"),
        "dataset.source": sources if len(sources) > 1 else next(iter(sources), None),
        "dataset.layout": layout,
        "dataset.timezone": zone,
    }
