"""The time zone in which a command reads and shows times."""

from reid.settings.dataset import known_zone
from reid.settings.loading import read_changes
from reid.workspace.paths import Workspace


def zone_of(workspace: Workspace, given: str | None = None) -> str:
    """The one given, or else the workspace's `dataset.timezone`, or else the machine's."""
    if given:
        return known_zone(given)
    if workspace.params.exists():
        return known_zone(str(read_changes(workspace.params).get("dataset.timezone") or "UTC"))
    return machine_zone()


def machine_zone() -> str:
    from tzlocal import get_localzone_name

    return get_localzone_name() or "UTC"
