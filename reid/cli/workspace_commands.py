"""Commands that make a workspace or work in one."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from reid.errors import USER_ERROR_EXIT, ReidError

app = typer.Typer()
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Layout = Annotated[
    str | None,
    Option(help="How paths give labels, such as '{person}/{camera}/*', or market, msmt17 or mars."),
]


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
    recipe: Annotated[str, Option(help="quick, paper or strong.")] = "quick",
) -> None:
    """Make a workspace in which `dvc repro` works."""
    from reid.data.checking import settle_reading
    from reid.flows.workspace import init_workspace
    from reid.settings.loading import resolve

    changes = _dataset_changes(dataset, source or [], layout)
    data, reading = settle_reading(resolve(changes).dataset, named=dataset is not None)
    changes |= {"dataset.name": data.name, "dataset.layout": data.layout, "dataset.splits": splits}
    init_workspace(folder, {**changes, "recipe": recipe})
    if reading:
        typer.echo(f"{reading}\n")
    typer.echo(f"Made a workspace for {data.name}. Next:")
    typer.echo(f"  cd {shlex.quote(str(folder))}\n  dvc repro")


@app.command()
def check(
    source: list[str],
    dataset: Annotated[
        str | None, Option(help="Read it as this dataset. [default: by its layout]")
    ] = None,
    layout: Layout = None,
    as_json: Json = False,
) -> None:
    """Read a dataset, and report its counts, its problems and its protocol."""
    from reid.data.checking import check_source
    from reid.report.terminal import check_text
    from reid.settings.loading import PARAMS, read_changes, resolve

    here = resolve(read_changes() if PARAMS.exists() else {})
    data, named = resolve(_dataset_changes(dataset, source, layout)).dataset, dataset is not None
    places = [[Path(s).expanduser().resolve() for s in d.sources] for d in (data, here.dataset)]
    if places[0] == places[1] and not (dataset or layout):
        data, named = here.dataset, True  # The workspace's own source is read as its runs read it.
    report = check_source(data, here.train.people_per_batch, named)
    typer.echo(json.dumps(report, indent=1, ensure_ascii=False) if as_json else check_text(report))
    if not report["usable"]:
        raise typer.Exit(USER_ERROR_EXIT)


def _dataset_changes(name: str | None, sources: list[str], layout: str | None) -> dict[str, Any]:
    return {
        "dataset.name": name or ("custom" if sources else "demo"),
        "dataset.source": sources if len(sources) > 1 else next(iter(sources), None),
        "dataset.layout": layout,
    }


@app.command()
def study(
    name: Annotated[
        str,
        Argument(
            help="losses, stripes, branches, cuhk03, learners, sltrl-losses, activations, "
            "adaptive, ingredients, all, or a YAML file of your own."
        ),
    ],
    seeds: Annotated[int, Option(min=1, help="Repeat each row over this many seeds.")] = 1,
) -> None:
    """Rerun one of the papers' tables, or your own grid."""
    _start_flow()
    from reid.flows.study import run_studies

    for text in run_studies(name, seeds):
        typer.echo(text)


@app.command()
def nightly(
    once: Annotated[bool, Option("--once", help="Do one night's work now.")] = False,
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="With --once: go on although many people are gone.")
    ] = False,
    port: Annotated[int, Option(help="Port of the local Prefect server.")] = 4200,
    pool: Annotated[str | None, Option(help="Hand the schedule to this work pool.")] = None,
    workspace: Annotated[
        str | None, Option(help="Where the pool's workers find the workspace. [default: here]")
    ] = None,
) -> None:
    """Serve the retraining schedule in Prefect."""
    if (once and pool) or (workspace and not pool):
        raise ReidError("--workspace goes with --pool, and --once with neither.")
    if accept_loss and not once:
        raise ReidError("--accept-loss goes with --once.")
    _start_flow()
    from reid.flows import schedule

    if once:
        typer.echo(schedule.run_once(accept_loss))
    elif pool:
        typer.echo(schedule.deploy(pool, workspace))
    else:
        schedule.serve(port)


@app.command()
def compare(models: list[str], as_json: Json = False) -> None:
    """Rescore models on the same, current gate people. A number is a registered version."""
    from reid.flows.comparing import compare_models

    scores, text = compare_models(models)
    typer.echo(json.dumps(scores, indent=1) if as_json else text)


@app.command()
def rollback() -> None:
    """Make the previous champion the champion again."""
    from reid.tasks import champions

    typer.echo("The champion is version {} again, in place of {}.".format(*champions.roll_back()))
    typer.echo("Nights go on training, and promote nothing until `reid promote`.")


@app.command()
def promote(model: Annotated[str, Argument(help="A version, a URI or a model folder.")]) -> None:
    """Make a model the champion by hand, and end a rollback's hold."""
    from reid.settings.loading import read_changes
    from reid.tasks import champions

    read_changes()
    typer.echo(f"The champion is version {champions.promote_by_hand(model)}.")


@app.command()
def status(as_json: Json = False) -> None:
    """Show the champion and why, the recent nights, the next one, and galleries left behind."""
    _start_flow()
    from reid.flows.status import status, status_text

    facts = status()
    typer.echo(json.dumps(facts, indent=1, ensure_ascii=False) if as_json else status_text(facts))


@app.command()
def ui(mlflow_port: int = 5000, prefect_port: int = 4200) -> None:
    """Serve the MLflow and Prefect UIs on 127.0.0.1."""
    _start_flow()
    from reid.flows.servers import serve_uis

    serve_uis(mlflow_port, prefect_port)


@app.command()
def join() -> None:
    """Lend this machine to the workspace's training and embedding, until stopped."""
    _start_flow()
    from reid.deep import torchrun
    from reid.tasks import paths

    typer.echo("Waiting for work. Stop with Ctrl-C.", err=True)
    torchrun.join(paths.JOBS)


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage. DVC calls this."""
    from reid.flows.stage_runner import run_stage

    run_stage(name)


def _start_flow() -> None:
    from reid.flows import prefect_setup
    from reid.flows.processes import guard_family
    from reid.settings.loading import read_changes

    read_changes()
    guard_family(watch_dvc=False)
    prefect_setup.configure()
