"""The end of a night: register the challenger, judge it, and record the decision."""

from reid.data.splits import MIN_PEOPLE, Split
from reid.evaluation.gate import Decision, decide
from reid.evaluation.results import MethodResult
from reid.models.card import ModelCard
from reid.settings.schema import NETWORK, Settings
from reid.storage.files import atomic, link_folder
from reid.tracking.champions import BY_HAND, DECISION, Registry
from reid.tracking.rescoring import TooFewPeopleError, embed_unseen
from reid.tracking.runs import Run
from reid.tracking.store import Store
from reid.tracking.uris import NAME, version_uri
from reid.workspace.paths import Workspace

NO_GATE = (
    "There are no labelled gate people, so it has no cross-camera score to be judged by. Link "
    "tracks on the review page of `reid serve`, or choose a model with `reid promote`."
)


def judge(night: Workspace, settings: Settings) -> tuple[int, Decision | None]:
    """The challenger's version and the decision, which is None if these weights have had one."""
    registry, folder = Registry(Store(night)), night.model(NETWORK)
    champion, known = registry.champion(), registry.version_of(ModelCard.read(folder).digest)
    run = Run(registry.store, MethodResult.read(night.scores(NETWORK)).run_id)
    if known:
        registry.drop_copy(run, known)
    if known and {DECISION, BY_HAND} & known.tags.keys():
        return int(known.version), None
    if known and int(known.version) == champion:  # A night was stopped just after promoting it.
        registry.tag(champion, DECISION, "promoted")
        return champion, None

    decision = _gate(night, champion, settings)
    before = f"The champion was version {champion}." if champion else "There was no champion."
    reason = f"{decision.reason} {before}"
    if hold := registry.hold():
        reason += f" {hold}, so nothing is promoted until `reid promote`."
    promote = decision.promote and not hold

    version, outcome = registry.register(run.id, folder), "promoted" if promote else "not promoted"
    run.log_metrics({f"gate/{name}": value for name, value in decision.figures.items()})
    run.tag(DECISION, outcome)
    registry.client.update_model_version(NAME, str(version), reason)
    if promote:
        _keep_data(night, version)
        registry.promote(version)
    if decision.figures:  # Otherwise these weights may still be judged, once there are people.
        registry.tag(version, DECISION, outcome)
    return version, Decision(promote, reason, decision.figures)


def _gate(night: Workspace, champion: int | None, settings: Settings) -> Decision:
    if Split.read(night.splits).people_with_a_match(["gate"]) < MIN_PEOPLE:
        return Decision(False, NO_GATE, {})
    models = [str(night.model(NETWORK)), *([version_uri(champion)] if champion else [])]
    try:
        tables, left_out = embed_unseen(models, night, settings.train.device)
    except TooFewPeopleError as error:
        return Decision(False, str(error), {})
    decision = decide(tables[0], tables[1] if champion else None, settings.nightly.floor)
    reason = decision.reason
    if left_out:
        reason += f" Left out, because a model has trained on them: {left_out} gate people."
    return Decision(decision.promote, reason, {**decision.figures, "people_left_out": left_out})


def _keep_data(night: Workspace, version: int) -> None:
    """Hard links to a champion's data cost no space, and outlast even `dvc gc`."""
    with atomic(night.shared("champions") / str(version)) as folder:
        link_folder(night.data, folder)
