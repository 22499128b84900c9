"""`reid nightly`: the deployment and its schedule."""

import logging
from contextlib import ExitStack
from typing import Any

from prefect.schedules import Cron
from prefect.settings import PREFECT_API_URL, temporary_settings
from prefect.types.entrypoint import EntrypointType

from reid.errors import ReidError
from reid.flows.nightly import nightly_flow
from reid.flows.planning import checked
from reid.flows.servers import prefect_server
from reid.settings.loading import read_changes
from reid.tasks import paths, tracking

log = logging.getLogger(__name__)


def run_once() -> str:
    state = nightly_flow(str(paths.home()), return_state=True)
    if not state.is_completed():
        raise ReidError(str(state.message))
    return str(state.message)


def serve(port: int) -> None:
    """Serve until stopped, on the configured Prefect server or else on one started here."""
    nightly, home = checked(read_changes()).nightly, paths.home()
    deployment: dict[str, Any] = {
        "name": f"reidflow-{tracking.workspace_id()[:6]}",
        "description": f"Nightly retraining in {home}",
        "schedules": [Cron(nightly.cron, timezone=nightly.timezone)],
        "parameters": {"workspace": str(home)},
        "entrypoint_type": EntrypointType.MODULE_PATH,
    }
    when = f"at `{nightly.cron}` ({nightly.timezone})"
    with ExitStack() as stack:
        if not (api := PREFECT_API_URL.value()):
            api = f"{stack.enter_context(prefect_server(port))}/api"
            stack.enter_context(temporary_settings({PREFECT_API_URL: api}))
        log.info(
            "Retraining %s. Runs show at %s. Stop with Ctrl-C.", when, api.removesuffix("/api")
        )
        nightly_flow.serve(**deployment, limit=1, print_starting_message=False)
