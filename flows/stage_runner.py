"""`reid stage NAME`, the command behind every DVC stage."""

import importlib
from contextlib import nullcontext

from reid.errors import ReidError
from reid.flows.locking import workspace_lock
from reid.flows.processes import guard_family
from reid.storage import read_json
from reid.tasks import paths
from reid.tasks.plan import Plan

DRIVERS = {"settings": "reid.flows.planning", "flow": "reid.flows.repro"}
ROOT_STAGES = (*DRIVERS, "download", "split")


def run_stage(name: str) -> None:
    guard_family(watch_dvc=True)
    # The inner stages run under the lock that the flow holds.
    with workspace_lock() if name in ROOT_STAGES else nullcontext():
        if name in DRIVERS:
            importlib.import_module(DRIVERS[name]).run()
            return
        if not paths.plan(name).exists():
            raise ReidError(f"No stage {name} is planned here. Run `dvc repro` in a workspace.")
        plan = Plan(**read_json(paths.plan(name)))
        importlib.import_module(f"reid.tasks.{plan.task}").run(plan)
