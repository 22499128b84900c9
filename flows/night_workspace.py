"""The child workspace in which nights run, so that they leave a manual run's results alone."""

import shutil
from collections.abc import Callable, Mapping

from reid.errors import PassingError, ReidError
from reid.flows.processes import run_dvc
from reid.flows.workspace import prepare_child
from reid.settings.recipes import Changes
from reid.storage import atomic
from reid.tasks import paths

NETWORK_ONLY = {"methods.two_branch": True, "methods.lomo": False, "methods.fuse": []}


def repro(
    *targets: str,
    show: Callable[[str], None],
    changes: Changes | None = None,
    variables: Mapping[str, str] | None = None,
) -> None:
    if paths.IMAGES.is_dir() and not (paths.NIGHTLY / paths.IMAGES).exists():
        # Starting from the workspace's own shards lets both share them in DVC's cache.
        with atomic(paths.NIGHTLY / paths.IMAGES) as folder:
            shutil.copytree(paths.IMAGES, folder)
    child = prepare_child(paths.NIGHTLY, {**NETWORK_ONLY, **(changes or {})}, cached=False)
    child |= {paths.NIGHTLY_VARIABLE: "1", **(variables or {})}
    if failure := run_dvc("repro", *targets, show=show, folder=paths.NIGHTLY, variables=child):
        raise ReidError(failure.cause) if failure.lasting else PassingError(failure.cause)
