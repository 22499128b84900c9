"""The parts of a night that need MLflow or torch. They run in workers, and import those there."""

import logging
import math
from pathlib import Path

from reid.data.sources.archives import is_url
from reid.data.splits import Split, all_labelled
from reid.errors import ReidError
from reid.evaluation.gate import GateResult
from reid.flows.dvc.code_digest import code_digest
from reid.flows.dvc.planning import outside_inputs, with_code
from reid.flows.dvc.stages import inner_stages
from reid.models.card import ModelCard
from reid.record.archive import home_dataset
from reid.retention.erasing import sweep
from reid.search.own_gallery import is_current, update_gallery, wanted_model
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.settings.user_code import import_from
from reid.storage.digests import digest_of, file_digest
from reid.storage.tables import read_header
from reid.tracking.store import Store
from reid.tracking.uris import CHAMPION, model_folder, version_uri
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
        with model_folder(Store(night), version_uri(champion)) as folder:
            kind = ModelCard.read(folder).kind
        if kind == "network":
            changes["train.start_from"] = version_uri(champion)
        else:
            log.info("the champion is of the kind %s, so training starts from the recipe", kind)
    return changes


def require_source(night: Workspace) -> None:
    """A run can do with the record alone, but a night is there to take in what is new."""
    settings = home_dataset(night).settings
    for source in settings.sources:
        if not is_url(source) and not Path(source).exists():
            sweep(night, settings.keep_days)
            raise ReidError(f"The source {source} does not exist. Is its disk mounted?")


def publish(night: Workspace, settings: Settings) -> None:
    """Bring the gallery, its links and the export up to date."""
    from reid.search.links import link_gallery
    from reid.tracking.exporting import export_champion

    import_from(night.home)
    home = Workspace(night.home)
    model = wanted_model(home)
    if model and not (is_current(home) and read_header(home.gallery)["model"]["uri"] == model):
        update_gallery(home, settings.train.device, model)
    if model:
        link_gallery(home, home.gallery, scored=False)
    if settings.nightly.export:
        export_champion(Store(home), settings.nightly.export)


def judge_and_prune(night: Workspace, settings: Settings) -> tuple[int, GateResult | None]:
    from reid.tracking.champions import Registry
    from reid.tracking.judging import judge

    import_from(night.home)
    version, result = judge(night, settings)
    try:
        Registry(Store(night)).prune(settings.nightly.keep)
    except Exception as error:  # The decision stands, and the next night prunes again.
        log.warning("Pruning failed: %s", error)
    return version, result
