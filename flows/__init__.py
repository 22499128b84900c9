"""Prefect flows, and the table of DVC stages that they run."""

import reid.tasks  # noqa: F401 (switches telemetry off before a flow imports anything)
