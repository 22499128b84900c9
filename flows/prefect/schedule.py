"""`reid nightly`: the deployment and its schedule."""

import logging
from contextlib import ExitStack
from typing import Any

from prefect import get_client
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.types.entrypoint import EntrypointType

from reid.errors import ReidError, TransientError
from reid.flows.nightly import nightly_flow
from reid.flows.prefect.cron import next_run
from reid.flows.prefect.servers import prefect_server
from reid.flows.prefect.setup import connected, with_password
from reid.settings.loading import read_changes, resolve
from reid.workspace.checking import checked
from reid.workspace.paths import Workspace
from reid.workspace.token import USER, token_of

log = logging.getLogger(__name__)


def run_once(workspace: Workspace, accept_loss: bool = False) -> str:
    with connected():
        state = nightly_flow(str(workspace.root), accept_loss, return_state=True)
    if not state.is_completed():
        raise ReidError(str(state.message))
    return str(state.message)


def serve(workspace: Workspace, port: int) -> None:
    """Serve until stopped, on the configured Prefect server or else on one started here."""
    checked(workspace)
    deployment, when = _deployment(workspace, str(workspace.root))
    with ExitStack() as stack:
        if not (api := PREFECT_API_URL.value()):
            api = f"{stack.enter_context(prefect_server(workspace, port))}/api"
            stack.enter_context(temporary_settings({PREFECT_API_URL: api}))
            stack.enter_context(with_password(token_of(workspace)))
            log.info("Prefect's password is %s:%s", USER, token_of(workspace))
        log.info(
            "Retraining %s. Runs show at %s. Stop with Ctrl-C.", when, api.removesuffix("/api")
        )
        # Pausing would delete the scheduled runs, and so a night missed after a stop.
        nightly_flow.serve(
            **deployment, limit=1, print_starting_message=False, pause_on_shutdown=False
        )


def deploy(workspace: Workspace, pool: str, place: str | None) -> str:
    """Hand the schedule to a work pool, whose workers find the workspace at `place`."""
    if not PREFECT_API_URL.value():
        raise ReidError("A work pool lives on a Prefect server. Set PREFECT_API_URL to yours.")
    deployment, when = _deployment(workspace, place or str(workspace.root))
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise TransientError(f"The Prefect server at {client.api_url} does not answer: {error}")
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            remedy = "Make it with `prefect work-pool create --type process NAME`."
            raise ReidError(f"There is no work pool {pool}. {remedy}") from None
    made: Any = nightly_flow.to_deployment(**deployment, work_pool_name=pool, concurrency_limit=1)
    made.apply()
    return f"A worker of the pool {pool} will run nightly/{deployment['name']} {when}."


def _deployment(workspace: Workspace, place: str) -> tuple[dict[str, Any], str]:
    """What defines the deployment, and its schedule in words."""
    nightly = resolve(read_changes(workspace.params)).nightly
    next_run(nightly)
    deployment = {
        "name": f"reidflow-{workspace.id[:6]}",
        "description": f"Nightly retraining in {place}",
        "schedules": [Cron(nightly.cron, timezone=nightly.timezone)],
        "parameters": {"workspace": place},
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    return deployment, f"at `{nightly.cron}` ({nightly.timezone})"
