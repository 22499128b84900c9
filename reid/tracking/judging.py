"""The end of a night: register the challenger, judge it, and record the decision."""

from reid.data.splits import MIN_PEOPLE, Split
from reid.evaluation.gate import GateResult, against_champion, as_first_champion
from reid.evaluation.results import MethodResult
from reid.models.card import ModelCard
from reid.settings.schema import NETWORK, Settings
from reid.storage.files import atomic, link_folder
from reid.tracking.champions import DECISION, Registry
from reid.tracking.rescoring import TooFewPeopleError, embed_unseen
from reid.tracking.runs import Run
from reid.tracking.store import Store
from reid.tracking.succession import hold
from reid.tracking.uris import LOMO, version_uri
from reid.workspace.paths import Workspace

NO_GATE = (
    "There are no labelled gate people, so it has no cross-camera score to be judged by. Link "
    "tracks on the review page of `reid serve`, or choose a model with `reid promote`."
)


def judge(night: Workspace, settings: Settings) -> tuple[int, GateResult | None]:
    """The challenger's version and the result, which is None if these weights have had one."""
    registry, folder = Registry(Store(night)), night.model(NETWORK)
    history, known = registry.history(), registry.version_of(ModelCard.read(folder).digest)
    champion = history[-1].version if history else None
    run = Run(registry.store, MethodResult.read(night.scores(NETWORK)).run_id)
    if known:
        registry.drop_copy(run, known)
        if DECISION in known.tags or int(known.version) in registry.ever_champions():
            return int(known.version), None

    result = _gate(night, champion, settings)
    before = f"The champion was version {champion}." if champion else "There was no champion."
    reason, version = f"{result.reason} {before}", registry.register(run.id, folder)
    with registry.lock:
        overtaken = registry.history() != history
        if overtaken:
            reason += " A champion was chosen by hand while the gate ran, and that choice stands."
        elif held := hold(history):
            reason += f" {held}, so nothing is promoted until `reid promote`."
        promote = result.promote and not overtaken and not hold(history)
        outcome = "promoted" if promote else "not promoted"
        run.log_metrics({f"gate/{name}": value for name, value in result.figures.items()})
        run.tag(DECISION, outcome)
        registry.describe_decision(version, f"{outcome}. {reason}")
        if promote:
            _keep_data(night, version)
            registry.promote(version, "gate")
    if result.figures and not overtaken:  # Otherwise these weights may still be judged.
        registry.tag(version, DECISION, outcome)
    return version, GateResult(promote, reason, result.figures)


def _gate(night: Workspace, champion: int | None, settings: Settings) -> GateResult:
    if Split.read(night.splits).people_with_a_match(["gate"]) < MIN_PEOPLE:
        return GateResult(False, NO_GATE, {})
    models = [str(night.model(NETWORK)), version_uri(champion) if champion else LOMO]
    try:
        (ours, theirs), left_out = embed_unseen(models, night, settings.train.device)
    except TooFewPeopleError as error:
        return GateResult(False, str(error), {})
    if champion:
        result = against_champion(ours, theirs)
    else:
        result = as_first_champion(ours, theirs, settings.nightly.floor)
    reason = result.reason
    if left_out:
        reason += f" Left out, because a model has trained on them: {left_out} gate people."
    return GateResult(result.promote, reason, {**result.figures, "people_left_out": left_out})


def _keep_data(night: Workspace, version: int) -> None:
    """Hard links to a champion's data cost no space, and outlast even `dvc gc`."""
    with atomic(night.shared("champions") / str(version)) as folder:
        link_folder(night.data, folder)
