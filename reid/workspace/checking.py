"""Refusing settings that are valid as values, and yet are sure to fail in this workspace."""

from collections.abc import Callable

from reid.data.datasets import open_dataset
from reid.errors import ReidError
from reid.settings.loading import read_changes, resolve
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.settings.user_code import import_from, source_of
from reid.workspace.paths import Workspace


def checked(workspace: Workspace, changes: Changes | None = None) -> Settings:
    """The settings of these `changes`, or else of the workspace's params.yaml."""
    settings = resolve(read_changes(workspace.params) if changes is None else changes)
    import_from(workspace.home)
    mistakes = []
    checks: list[Callable[[Settings], None]] = [_dataset, _device, _own_code]
    for check in checks:
        try:
            check(settings)
        except ReidError as error:
            mistakes.append(str(error))
    if mistakes:
        raise ReidError("\n".join(mistakes))
    return settings


def _dataset(settings: Settings) -> None:
    dataset = open_dataset(settings.dataset)
    if settings.dataset.splits and not dataset.takes_splits:
        raise ReidError(f"dataset.splits is for VIPeR, not for {dataset.title}. Set it to null.")
    if settings.train.refit and not dataset.published:
        raise ReidError(f"In {dataset.title} the validation people stay unseen. Unset train.refit.")


def _device(settings: Settings) -> None:
    if settings.methods.two_branch and settings.train.device not in ("auto", "cpu"):
        from reid.devices import choose_device

        choose_device(settings.train.device)


def _own_code(settings: Settings) -> None:
    for name in settings.training.own_functions:
        source_of(name)
