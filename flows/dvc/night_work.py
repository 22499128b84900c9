"""The parts of a night that need MLflow or torch. They run in workers, and import those there."""

import logging
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from reid.data.sources.archives import is_url
from reid.data.splits import Split, all_labelled
from reid.errors import ReidError
from reid.flows.dvc.code_digest import code_digest
from reid.flows.dvc.planning import outside_inputs, with_code
from reid.flows.dvc.stages import inner_stages
from reid.record.archive import home_dataset
from reid.retention.erasing import sweep
from reid.search.own_gallery import is_current, update_gallery, wanted_model
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.settings.user_code import import_from
from reid.storage.digests import digest_of, file_digest
from reid.storage.tables import read_header
from reid.tracking.store import Store
from reid.tracking.uris import CHAMPION, version_uri
from reid.workspace.paths import Workspace

log = logging.getLogger(__name__)


def inputs_digest(night: Workspace, settings: Settings) -> str:
    """Of the data, settings and code that make a model. Who is champion is no part of it."""
    rows = Split.read(night.splits).rows
    if "gate" not in set(rows.subset) and all_labelled(rows):
        raise ReidError(
            "A champion is chosen on gate people, and this split has none. Use your own data or "
            "demo; in a manifest, give some people the subset gate, or no subset."
        )
    import_from(night.home)
    start, *own_code = outside_inputs(settings, night)
    outside = own_code if settings.train.start_from == CHAMPION else [start, *own_code]
    stages = [s for s in inner_stages(settings, outside) if s.name in ("train", "extract")]
    plans = [with_code(stage).model_dump() for stage in stages]
    rules = settings.nightly.model_dump(include={"from_champion", "budget_minutes", "floor"})
    return digest_of(
        [file_digest(night.splits), plans, rules, code_digest(["reid.evaluation.gate"])]
    )


def training_changes(night: Workspace, settings: Settings) -> Changes:
    from reid.tracking.champions import Registry

    budget = min(settings.nightly.budget_minutes, settings.train.budget_minutes or math.inf)
    changes: Changes = {"train.budget_minutes": budget}
    if settings.nightly.from_champion and (champion := Registry(Store(night)).champion()):
        changes["train.start_from"] = version_uri(champion)
    return changes


def require_source(night: Workspace) -> None:
    """A run can do with the record alone, but a night is there to take in what is new."""
    settings = home_dataset(night).settings
    for source in settings.sources:
        if not is_url(source) and not Path(source).exists():
            sweep(night, settings.keep_days)
            raise ReidError(f"The source {source} does not exist. Is its disk mounted?")


def refresh_gallery(night: Workspace, settings: Settings) -> None:
    import_from(night.home)
    home = Workspace(night.home)
    model = wanted_model(home)
    if model and not (is_current(home) and read_header(home.gallery)["model"]["uri"] == model):
        update_gallery(home, settings.train.device, model)


def judge_and_prune(night: Workspace, settings: Settings) -> tuple[int, dict[str, Any] | None]:
    from reid.tracking.champions import Registry
    from reid.tracking.judging import judge

    import_from(night.home)
    version, decision = judge(night, settings)
    try:
        Registry(Store(night)).prune(settings.nightly.keep)
    except Exception as error:  # The decision stands, and the next night prunes again.
        log.warning("Pruning failed: %s", error)
    return version, asdict(decision) if decision else None
