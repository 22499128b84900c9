"""The `reid` command. Commands import what they need when they run, so that `--help` is instant."""

import gc
import logging
import sys

import typer

from reid.cli import data_commands, model_commands, run_commands, search_commands
from reid.errors import TRANSIENT_ERROR_EXIT, USER_ERROR_EXIT, TransientError, explain

app = typer.Typer(
    help="Person re-identification, from images to a model in use.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(data_commands.app)
app.add_typer(run_commands.app)
app.add_typer(model_commands.app)
app.add_typer(search_commands.app)


@app.callback()
def before_any(context: typer.Context) -> None:
    if context.invoked_subcommand not in ("stage", "init") and "--help" not in sys.argv:
        from reid.retention.watching import catch_up
        from reid.workspace.paths import Workspace

        catch_up(Workspace.here())


def main() -> None:
    # Importing torch, MLflow and Prefect makes millions of objects that all stay alive. Looking for
    # garbage among them takes much of a short command's time.
    gc.set_threshold(200_000)
    log = logging.getLogger("reid")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app()
    except Exception as error:
        if (explained := explain(error)) is None:
            raise
        typer.echo(f"Error: {explained}", err=True)
        sys.exit(TRANSIENT_ERROR_EXIT if isinstance(explained, TransientError) else USER_ERROR_EXIT)
