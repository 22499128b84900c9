"""`nightly.cron`, read by the parser that runs it: Prefect's."""

import asyncio
from datetime import datetime

from prefect.server.schemas.schedules import CronSchedule

from reid.errors import ReidError
from reid.settings.schema import NightlySettings


def next_run(nightly: NightlySettings) -> datetime:
    try:
        schedule = CronSchedule(cron=nightly.cron, timezone=nightly.timezone)
        [first] = asyncio.run(schedule.get_dates(1))
    except ValueError as error:
        raise ReidError(
            f"nightly.cron is {nightly.cron!r}, which Prefect cannot run. Write it as '0 2 * * *'."
        ) from error
    return first
