"""The end of a night: register the challenger, judge it, and record the decision."""

import os
import shutil
from pathlib import Path

from reid.model_card import ModelCard
from reid.results import MethodResult
from reid.retrieval.gate import Decision, decide
from reid.storage import atomic
from reid.tasks import champions, paths, store, tracking
from reid.tasks.registry import NAME
from reid.tasks.rescoring import embed_unseen

METHOD = "two_branch"


def judge(workspace: Path, floor: float, device: str) -> tuple[int, Decision | None]:
    """The challenger's version and the decision, which is None if these weights have had one."""
    run_id = MethodResult.read(workspace / paths.scores(METHOD)).run_id
    folder, champion = workspace / paths.model(METHOD), champions.champion()
    known = champions.version_of(ModelCard.read(folder).digest)
    if known and {champions.DECISION, champions.BY_HAND} & known.tags.keys():
        return int(known.version), None
    if known and int(known.version) == champion:  # A night was stopped just after promoting it.
        champions.tag(champion, champions.DECISION, "promoted")
        return champion, None

    models = [str(folder), *([champions.uri(champion)] if champion else [])]
    tables, left_out = embed_unseen(models, workspace, device)
    decision = decide(tables[0], tables[1] if champion else None, floor)
    reason, figures = decision.reason, {**decision.figures, "people_left_out": left_out}
    if left_out:
        reason += f" Left out, because a model has trained on them: {left_out} gate people."
    if hold := champions.hold():
        reason += f" {hold}, so nothing is promoted until `reid promote`."
    promote = decision.promote and not hold

    version, client = champions.register(run_id, folder), store.client()
    outcome = "promoted" if promote else "not promoted"
    tracking.Run(run_id).log_metrics({f"gate/{name}": value for name, value in figures.items()})
    client.set_tag(run_id, champions.DECISION, outcome)
    client.update_model_version(NAME, str(version), reason)
    if promote:
        _keep_data(workspace, version)
        champions.promote(version)
    champions.tag(version, champions.DECISION, outcome)
    return version, Decision(promote, reason, figures)


def _keep_data(workspace: Path, version: int) -> None:
    """Hard links to a champion's data cost no space, and outlast even `dvc gc`."""
    with atomic(paths.CHAMPIONS / str(version)) as folder:
        shutil.copytree(workspace / paths.IMAGES.parent, folder, copy_function=_link_or_copy)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # Some file systems have no hard links.
        shutil.copyfile(source, target)
