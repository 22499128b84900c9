"""The benchmarks' command line. Imports wait, so that no contender's process pays for another's."""

import logging
import math
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from benchmarks.measuring import Contest

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
Table = Annotated[Path, Argument(help="A feature table with queries and a gallery.", exists=True)]
Market = Annotated[Path, Argument(help="The unpacked Market-1501.", exists=True)]
Sequences = Annotated[list[Path], Argument(help="Folders of MOTChallenge.", exists=True)]
People = Annotated[int, Option(help="Use only so many people; 0 for all.")]


@app.command()
def ranking(table: Table) -> None:
    """Scores from distances, against torchreid's Cython ranker."""
    from benchmarks.scoring import from_distances

    _show([from_distances(table)])


@app.command()
def rerank(table: Table) -> None:
    """Re-ranking, against torchreid, which needs 10 GB at Market-1501's size."""
    from benchmarks.scoring import reranking

    _show([reranking(table)])


@app.command()
def lomo(images: Path, program: Annotated[Path, Argument(help="The folder of LOMO.m.")]) -> None:
    """LOMO, against its author's program in Octave."""
    from benchmarks.lomo import descriptors

    _show([descriptors(images, program)])


@app.command()
def embed(market: Market, model: Path, people: People = 0, device: str = "auto") -> None:
    """`reid embed`, against plain PyTorch."""
    from benchmarks.embedding import embedding

    _show([embedding(market, model, people, device)])


@app.command()
def train(market: Market, recipe: str = "quick", people: People = 60, device: str = "auto") -> None:
    """Training, against a plain loop."""
    from benchmarks.training import throughput

    _show([throughput(market, {"recipe": recipe, "train.device": device}, people)])


@app.command()
def arithmetic(market: Market, recipe: str = "quick", people: People = 8) -> None:
    """Training and embedding on a CPU, against the rate of its matrix product."""
    from benchmarks.arithmetic import shares
    from reid.training.memory import keep_freed_memory

    keep_freed_memory()
    for line in shares(market, {"recipe": recipe}, people):
        typer.echo(line)


@app.command()
def race(
    market: Market,
    weights: Annotated[Path, Argument(help="ImageNet weights of the peer's model.", exists=True)],
    minutes: Annotated[float, Option(help="The peer's time to train. We get at most half.")] = 70,
    model: Annotated[str, Option(help="The peer's model.")] = "resnet18",
    loss: Annotated[str, Option(help="The peer's loss: softmax or triplet.")] = "softmax",
    height: Annotated[int, Option(help="The peer's input height.")] = 128,
    batch: Annotated[int, Option(help="The peer's batch size.")] = 32,
    rate: Annotated[float, Option(help="The peer's learning rate.")] = 3e-4,
    trial: Annotated[bool, Option(help="Only score the peer, on validation people.")] = False,
) -> None:
    """The mAP that torchreid reaches, against ours in at most half the time."""
    from benchmarks.peer import Peer, train_peer
    from benchmarks.race import race

    peer = Peer(model, weights, loss, height, batch, rate)
    if trial:
        scores = train_peer(market, peer, minutes, "validation").answer
        typer.echo(f"{peer}: mAP {scores['mAP']:.1f} on the validation people")
    else:
        _show([race(market, peer, minutes)])


@app.command()
def verdicts(table: Table) -> None:
    """How many real strangers a search calls a match, on Market-1501's features."""
    from benchmarks.verdicts import verdicts

    for line in verdicts(table):
        typer.echo(line)


@app.command()
def tracks(
    market: Market,
    labels: Annotated[str, Option(help="people, tracks or none.")] = "tracks",
    score_on: Annotated[str, Option(help="validation or test.")] = "validation",
    epochs: Annotated[int | None, Option(help="In place of those of `quick`.")] = None,
    times: Annotated[bool, Option(help="Whether tracks have times.")] = True,
    keep: Annotated[Path | None, Option(help="Where to save the model.")] = None,
) -> None:
    """Training without cross-camera labels, with the precision of its links as it goes."""
    from benchmarks.tracks import train_and_watch

    changes = {"dataset.labels": labels, "dataset.score_on": score_on, "train.epochs": epochs}
    train_and_watch(market, changes, times, keep, typer.echo)


@app.command()
def recipes(
    market: Market,
    study: Annotated[str, Argument(help="A study's name or file.")] = "ingredients",
    people: Annotated[int, Option(help="How many to train on, of 601.")] = 100,
    row: Annotated[list[str] | None, Option(help="Only these rows.")] = None,
    times: Annotated[bool, Option(help="Whether tracks have times.")] = True,
    two_cameras: Annotated[bool, Option(help="Two images a person on each, untimed.")] = False,
    epochs: Annotated[int | None, Option(help="For rows that do not name their own.")] = None,
    seed: Annotated[int | None, Option(help="For rows that do not name their own.")] = None,
    recipe: Annotated[str | None, Option(help="For rows that do not name their own.")] = None,
) -> None:
    """A study's rows, trained on some of the training people and scored on the validation ones."""
    from benchmarks.recipes import Site, compare_rows, row_settings
    from reid.training.memory import keep_freed_memory

    keep_freed_memory()
    shared = {"recipe": recipe, "seed": seed, "train.epochs": epochs}
    rows = row_settings(study, row or (), shared)
    for line in compare_rows(market, rows, Site(people, times, two_cameras)):
        typer.echo(line)


@app.command()
def links(table: Table, threshold: Annotated[list[float] | None, Option()] = None) -> None:
    """How well `reid link` groups the tracks in a table of Market-1501, with times and without."""
    from benchmarks.links import market_links

    for line in market_links(table, threshold or ()):
        typer.echo(line)


@app.command()
def linking(tracks: int = 10_000, days: int = 4) -> None:
    """The time of linking each of several days of generated tracks."""
    from benchmarks.links import daily_linking

    for line in daily_linking(tracks, days):
        typer.echo(line)


@app.command()
def site(market: Market, backbone: str = "tiny", first: int = 4, second: int = 12) -> None:
    """Two days at a site, with so many epochs on the first and the second, and a review between."""
    from benchmarks.site import two_days

    for line in two_days(market.resolve(), (first, second), backbone):
        typer.echo(line)


@app.command()
def crop(sequences: Sequences) -> None:
    """Cropping with boxes given, against decoding alone."""
    from benchmarks.video import cropping

    _show(map(cropping, sequences))


@app.command()
def detect(sequences: Sequences, detector: str | None = None) -> None:
    """The time of detecting and tracking, the people found, and the tracks that mix two."""
    from benchmarks.video import tracking
    from reid.settings.video import VideoSettings

    for sequence in sequences:
        typer.echo(tracking(sequence, VideoSettings(detector=detector or VideoSettings().detector)))


@app.command()
def int8(market: Market, workspace: Path, people: People = 100) -> None:
    """A workspace's network in int8, against ONNX Runtime and OpenVINO in float32."""
    from benchmarks.serving import int8

    _show(int8(market.resolve(), workspace, people))


@app.command()
def one_crop(market: Market, model: Path) -> None:
    """`model.embed` on one crop, against a batch of 32."""
    from benchmarks.serving import one_crop

    _show([one_crop(market, model)])


@app.command()
def serve(market: Market, model: Path, size: int = 100_000) -> None:
    """A search with its timeline through `reid serve`, against one crop and an exact scan."""
    from benchmarks.serving import served_search

    _show([served_search(market, model.resolve(), size)])


@app.command()
def million(size: int = 1_000_000) -> None:
    """Scoring and searching a large generated gallery."""
    from benchmarks.million import large_gallery

    _show(large_gallery(size))


@app.command()
def gpu(
    market: Market,
    out: Path,
    step: Annotated[
        list[str] | None, Option(help="Only paper, strong, throughput, quick or tests.")
    ] = None,
    minutes: Annotated[float, Option(help="Stop at a checkpoint within this time.")] = math.inf,
    weights: Annotated[
        Path | None, Option(help="ResNet-50's file. Other backbones' lie beside it.", exists=True)
    ] = None,
    compile: bool = True,
    rehearse: Annotated[
        bool, Option(help="On the CPU, with a tiny network and 20 people.")
    ] = False,
) -> None:
    """The GPU runs. Repeat the command until it says that all is done."""
    from benchmarks.gpu import REHEARSAL, STEPS, Runs
    from reid.errors import require_choice

    for name in step or ():
        require_choice("--step", name, STEPS)
    logging.basicConfig(format="%(message)s")
    changes, people = (REHEARSAL, 20) if rehearse else ({"train.device": "cuda"}, None)
    runs = Runs(market, out, changes, weights, compile, people, time.monotonic() + 60 * minutes)
    ended = runs.run(step or list(STEPS), again=bool(step))
    typer.echo(f"{'All is done' if ended else 'Time is up'}. See {out / 'results.json'}.")
    if failed := [name for name, record in runs.results().items() if "error" in record]:
        typer.echo(f"These failed: {', '.join(failed)}. Name one with --step to try it again.")
        raise typer.Exit(1)


def _show(contests: Iterable[Contest]) -> None:
    for contest in contests:
        typer.echo(contest)
        if not contest.agree:
            raise typer.Exit(1)


if __name__ == "__main__":
    app()
