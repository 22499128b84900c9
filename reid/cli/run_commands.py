"""Commands that run a workspace's flows, and keep its champion."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from reid.cli.options import Json, echo_json
from reid.errors import ReidError

if TYPE_CHECKING:
    from reid.tracking.champions import Registry
    from reid.workspace.paths import Workspace

app = typer.Typer()


@app.command()
def study(
    name: Annotated[
        str,
        Argument(
            help="losses, stripes, branches, cuhk03, learners, sltrl-losses, activations, "
            "adaptive, open-choices, ingredients, all, or a YAML file of your own."
        ),
    ],
    seeds: Annotated[int, Option(min=1, help="Repeat each row over this many seeds.")] = 1,
) -> None:
    """Rerun one of the papers' tables, or your own grid."""
    workspace = _start_flow()
    from reid.flows.study import run_studies

    for text in run_studies(workspace, name, seeds):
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
    here = _start_flow()
    from reid.flows.prefect import schedule

    if once:
        typer.echo(schedule.run_once(here, accept_loss))
    elif pool:
        typer.echo(schedule.deploy(here, pool, workspace))
    else:
        schedule.serve(here, port)


@app.command()
def compare(models: list[str], as_json: Json = False) -> None:
    """Rescore models on the same, current gate people. A number is a registered version."""
    workspace = _start_flow()
    from reid.cli.comparing import compare_models

    scores, text = compare_models(workspace, models)
    if as_json:
        echo_json(scores)
    else:
        typer.echo(text)


@app.command()
def rollback() -> None:
    """Make the previous champion the champion again."""
    previous, current = _registry().roll_back()
    typer.echo(f"The champion is version {previous} again, in place of {current}.")
    typer.echo("Nights go on training, and promote nothing until `reid promote`.")
    _follow_the_champion()


@app.command()
def promote(
    model: Annotated[str, Argument(help="A version, URI, model folder or ONNX file.")],
) -> None:
    """Make a model the champion by hand, and end a rollback's hold."""
    typer.echo(f"The champion is version {_registry().promote_by_hand(model)}.")
    _follow_the_champion()


@app.command()
def status(as_json: Json = False) -> None:
    """Show the champion and why, the recent nights, the next one, and how current galleries are."""
    from reid.flows.prefect.setup import configure
    from reid.settings.loading import read_changes
    from reid.workspace.paths import Workspace

    if not (workspace := Workspace.here()).params.exists():
        read_changes(workspace.params)  # It says how to make a workspace.
    configure(workspace)
    from reid.cli.status import status, status_text

    facts = status(workspace)
    if as_json:
        echo_json(facts)
    else:
        typer.echo(status_text(facts))
    if facts["error"]:
        raise ReidError(facts["error"])


@app.command()
def ui(mlflow_port: int = 5000, prefect_port: int = 4200) -> None:
    """Serve the MLflow and Prefect UIs on 127.0.0.1."""
    workspace = _start_flow()
    from reid.flows.prefect.servers import serve_uis

    serve_uis(workspace, mlflow_port, prefect_port)


@app.command()
def join() -> None:
    """Lend this machine to the workspace's training and embedding, until stopped."""
    workspace = _start_flow()
    from reid.training.distributed import torchrun
    from reid.workspace.checking import checked

    hardware = checked(workspace).train
    if hardware.machines < 2:
        raise ReidError(
            "train.machines is 1, so no run will wait for this machine. Raise it first."
        )
    typer.echo("Waiting for work. Stop with Ctrl-C.", err=True)
    torchrun.join(workspace.shared("job"), hardware)


@app.command(hidden=True)
def stage(name: str) -> None:
    """Run one stage. DVC calls this."""
    from reid.flows.dvc.running import stage_command
    from reid.workspace.paths import Workspace

    stage_command(name, Workspace.here())


def _start_flow() -> "Workspace":
    from reid.flows.dvc.watchdog import watch_family
    from reid.flows.prefect.setup import configure
    from reid.settings.loading import read_changes
    from reid.workspace.paths import Workspace

    workspace = Workspace.here()
    read_changes(workspace.params)
    watch_family(watch_dvc=False)
    configure(workspace)
    return workspace


def _follow_the_champion() -> None:
    from reid.search.own_gallery import update_gallery
    from reid.settings.loading import read_changes, resolve
    from reid.tracking.exporting import export_champion
    from reid.tracking.store import Store
    from reid.workspace.paths import Workspace

    workspace = Workspace.here()
    changes = read_changes(workspace.params) if workspace.params.exists() else {}
    if place := resolve({"nightly.export": changes.get("nightly.export")}).nightly.export:
        export_champion(Store(workspace), place)
    if workspace.gallery.exists():
        update_gallery(workspace, "auto")


def _registry() -> "Registry":
    from reid.settings.loading import read_changes
    from reid.tracking.champions import Registry
    from reid.tracking.store import Store
    from reid.workspace.paths import Workspace

    store = Store(Workspace.here())
    if not store.exists:  # A new store is made only in a workspace.
        read_changes(store.workspace.params)
    return Registry(store)
