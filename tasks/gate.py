"""The end of a night: register the challenger, judge it, and record the decision."""

import os
import shutil
from pathlib import Path

from reid.results import MethodResult
from reid.retrieval.gate import Decision, decide
from reid.storage import atomic
from reid.tasks import champions, paths, store, tracking
from reid.tasks.registry import NAME
from reid.tasks.rescoring import embed_unseen

METHOD = "two_branch"


def judge(workspace: Path, floor: float, device: str) -> tuple[int, Decision]:
    """The challenger's version and the decision. The champion changes as the very last step."""
    run_id, champion = (
        MethodResult.read(workspace / paths.scores(METHOD)).run_id,
        champions.champion(),
    )
    models = [
        str(workspace / paths.model(METHOD)),
        *([champions.uri(champion)] if champion else []),
    ]
    tables, left_out = embed_unseen(models, workspace, device)
    decision = decide(tables[0], tables[1] if champion else None, floor)

    version, client = champions.register(run_id), store.client()
    outcome = "promoted" if decision.promote else "not promoted"
    figures = {**decision.figures, "people_left_out": left_out}
    tracking.Run(run_id).log_metrics({f"gate/{name}": value for name, value in figures.items()})
    client.set_tag(run_id, "decision", outcome)
    client.set_model_version_tag(NAME, str(version), "decision", outcome)
    client.update_model_version(NAME, str(version), decision.reason)
    if decision.promote:
        _keep_data(workspace, version)
        champions.promote(version)
    return version, Decision(decision.promote, decision.reason, figures)


def _keep_data(workspace: Path, version: int) -> None:
    """Hard links to a champion's data cost no space, and outlast even `dvc gc`."""
    with atomic(paths.CHAMPIONS / str(version)) as folder:
        shutil.copytree(workspace / paths.IMAGES.parent, folder, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(source, target)
