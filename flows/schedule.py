"""`reid nightly`: the deployment and its schedule."""

import logging
from contextlib import ExitStack
from typing import Any

from prefect import get_client
from prefect.exceptions import ObjectNotFound
from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.types.entrypoint import EntrypointType

from reid.errors import PassingError, ReidError
from reid.flows import prefect_setup
from reid.flows.cron import next_run
from reid.flows.nightly import nightly_flow
from reid.flows.planning import checked
from reid.flows.servers import prefect_server
from reid.settings.loading import read_changes, resolve
from reid.tasks import paths, tracking

log = logging.getLogger(__name__)


def run_once(accept_loss: bool = False) -> str:
    prefect_setup.connect()
    state = nightly_flow(str(paths.home()), accept_loss, return_state=True)
    if not state.is_completed():
        raise ReidError(str(state.message))
    return str(state.message)


def serve(port: int) -> None:
    """Serve until stopped, on the configured Prefect server or else on one started here."""
    checked(read_changes())
    deployment, when = _deployment(str(paths.home()))
    with ExitStack() as stack:
        if not (api := PREFECT_API_URL.value()):
            api = f"{stack.enter_context(prefect_server(port))}/api"
            stack.enter_context(temporary_settings({PREFECT_API_URL: api}))
        log.info(
            "Retraining %s. Runs show at %s. Stop with Ctrl-C.", when, api.removesuffix("/api")
        )
        # Pausing would delete the scheduled runs, and so a night missed after a stop.
        nightly_flow.serve(
            **deployment, limit=1, print_starting_message=False, pause_on_shutdown=False
        )


def deploy(pool: str, workspace: str | None) -> str:
    """Hand the schedule to a work pool, whose workers find the workspace at `workspace`."""
    if not PREFECT_API_URL.value():
        raise ReidError("A work pool lives on a Prefect server. Set PREFECT_API_URL to yours.")
    deployment, when = _deployment(workspace or str(paths.home()))
    with get_client(sync_client=True) as client:
        if error := client.api_healthcheck():
            raise PassingError(f"The Prefect server at {client.api_url} does not answer: {error}")
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            remedy = "Make it with `prefect work-pool create --type process NAME`."
            raise ReidError(f"There is no work pool {pool}. {remedy}") from None
    made: Any = nightly_flow.to_deployment(**deployment, work_pool_name=pool, concurrency_limit=1)
    made.apply()
    return f"A worker of the pool {pool} will run nightly/{deployment['name']} {when}."


def _deployment(workspace: str) -> tuple[dict[str, Any], str]:
    """What defines the deployment, and its schedule in words."""
    nightly = resolve(read_changes()).nightly
    next_run(nightly)
    deployment = {
        "name": f"reidflow-{tracking.workspace_id()[:6]}",
        "description": f"Nightly retraining in {workspace}",
        "schedules": [Cron(nightly.cron, timezone=nightly.timezone)],
        "parameters": {"workspace": workspace},
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    return deployment, f"at `{nightly.cron}` ({nightly.timezone})"
