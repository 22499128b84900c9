"""`reid stage NAME`, the command behind every DVC stage."""

import importlib
import logging
import signal
import sys

from reid.errors import ReidError
from reid.flows.dvc.watchdog import watch_family
from reid.settings.user_code import import_from
from reid.training.memory import keep_freed_memory
from reid.workspace.locking import workspace_lock
from reid.workspace.paths import Workspace

DRIVERS = {"settings": "reid.flows.dvc.planning", "flow": "reid.flows.dvc.flow_stage"}
ROOT_STAGES = (*DRIVERS, "crop", "download", "split")


def stage_command(name: str, workspace: Workspace) -> None:
    watch_family(watch_dvc=True)
    for handler in logging.getLogger("reid").handlers:
        handler.setFormatter(logging.Formatter(f"{name}: %(message)s"))
    if name in ROOT_STAGES:
        with workspace_lock(workspace):
            run_stage(name, workspace)
        return
    # An inner stage runs under the lock that the flow holds. Told to stop, it unwinds, and so marks
    # its MLflow run as killed.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    if name in ("train", "extract"):
        keep_freed_memory()
    run_stage(name, workspace)


def run_stage(name: str, workspace: Workspace) -> None:
    import_from(workspace.home)
    if name in DRIVERS:
        importlib.import_module(DRIVERS[name]).run(workspace)
        return
    if not workspace.plan(name).exists():
        raise ReidError(f"No stage {name} is planned here. Run `dvc repro` in a workspace.")
    from reid.tasks.plans import read_plan

    plan = read_plan(workspace.plan(name))
    importlib.import_module(f"reid.tasks.{plan.task}").run(plan, workspace)
