"""Running the pipeline in a child workspace, which leaves its home's results alone."""

from collections.abc import Callable

from reid.flows.dvc.commands import reproduce
from reid.flows.dvc.flow_stage import bring_up_to_date
from reid.settings.recipes import Changes
from reid.workspace.init import prepare_child
from reid.workspace.paths import Workspace

NETWORK_ONLY = {"methods.two_branch": True, "methods.lomo": False, "methods.fuse": []}
Show = Callable[[str], None]


def take_in_source(child: Workspace, changes: Changes, show: Show) -> None:
    """Run the stages up to `split`."""
    prepare_child(child, changes)
    reproduce(child, child.root / "dvc.yaml", "split", show, alone=False)


def run_on_its_data(child: Workspace, changes: Changes, show: Show) -> None:
    """Run the stages after `split`, without reading the source again."""
    prepare_child(child, changes)
    reproduce(child, child.root / "dvc.yaml", "settings", show)
    bring_up_to_date(child)
