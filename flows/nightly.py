"""One night: take in the data, retrain if anything changed, and let the gate decide."""

import time
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from prefect import flow, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.runtime import deployment, task_run
from prefect.states import Completed, Failed, State

from reid.errors import ReidError, TransientError, explain
from reid.evaluation.gate import GateResult
from reid.flows.dvc import night_work as work
from reid.flows.dvc import versioning
from reid.flows.dvc.children import NETWORK_ONLY, run_on_its_data, take_in_source
from reid.flows.dvc.watchdog import watch_family
from reid.flows.dvc.workers import in_worker
from reid.flows.pipeline import relay
from reid.flows.prefect.announcing import notify, publish_decision
from reid.record.facts import DatasetFacts
from reid.settings.loading import read_changes, resolve
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.storage.files import read_json, write_json
from reid.workspace.checking import checked
from reid.workspace.init import anchored
from reid.workspace.locking import workspace_lock
from reid.workspace.nights import listed_night
from reid.workspace.paths import Workspace

RETRY_SECONDS = [10.0, 120.0]
MOST_LOST = 0.2
LAST_NIGHT = "last-night.json"


class LastNight(TypedDict):
    """When it began, the digest of what it last trained on, and its number of labelled people."""

    began: float
    inputs: str | None
    labelled: NotRequired[int]


def _is_transient(task: Any, run: Any, state: State[Any]) -> bool:
    """A bad dataset or a bad setting would only fail again."""
    error = state.result(raise_on_failure=False)
    transient = isinstance(error, TransientError) or not isinstance(error, ReidError)
    if transient:
        relay(f"This may pass, so it is tried again: {error}")
    return transient


step = task(
    task_run_name=lambda: task_run.task_name,
    cache_policy=NO_CACHE,
    retries=len(RETRY_SECONDS),
    retry_delay_seconds=RETRY_SECONDS,
    retry_condition_fn=_is_transient,
)


@flow(name="nightly")
def nightly_flow(workspace: str, accept_loss: bool = False) -> State[Any]:
    """Retrain on the source as it is now, and promote the model if it is better."""
    home = Workspace(Path(workspace).resolve())
    if not home.params.is_file():
        return Failed(message=f"This machine has no workspace at {workspace}. See --workspace.")
    watch_family(watch_dvc=False)
    with workspace_lock(home, relay), listed_night(home) as note:
        state = _night_or_failure(home, accept_loss)
        note(str(state.name), str(state.message))
    return state


def _night_or_failure(home: Workspace, accept_loss: bool) -> State[Any]:
    blocks: list[str] = []
    try:
        changes = anchored(read_changes(home.params), home.root)
        blocks = resolve({"nightly.notify": changes.get("nightly.notify")}).nightly.notify
        state = _night(home.night, changes, accept_loss)
    except Exception as error:
        if not (explained := explain(error)):
            get_run_logger().exception("an unexpected error")
        cause = f"The night failed. {explained or repr(error)}"
        publish_decision("Failed", cause.splitlines(), {})
        notify(blocks, "the night failed", cause)
        return Failed(message=cause)
    if deployment.id:  # `reid nightly --once` prints the outcome itself.
        relay(str(state.message))
    return state


def _night(night: Workspace, changes: Changes, accept_loss: bool) -> State[Any]:
    record = night.shared(LAST_NIGHT)
    last: LastNight = read_json(record) if record.exists() else {"began": 0, "inputs": None}
    if _scheduled_before(last["began"]):
        return Completed(name="Skipped", message="A later night has run since this one was due.")
    last["began"] = time.time()
    write_json(record, last)

    settings = checked(night, changes | NETWORK_ONLY)
    take_in(night)
    facts: DatasetFacts = read_json(night.dataset)
    labelled = facts["people"] - facts["reviewed"]  # Reviewed people go as their crops expire.
    if not accept_loss:
        _require_few_lost(labelled, last.get("labelled", 0))
    last["labelled"] = labelled
    write_json(record, last)
    version_data(night)
    try:
        state = _train_and_judge(night, settings, facts, last)
    except ReidError:  # The day's people can be searched for, although the training failed.
        publish(night, settings)
        raise
    publish(night, settings)
    return state


def _train_and_judge(
    night: Workspace, settings: Settings, facts: DatasetFacts, last: LastNight
) -> State[Any]:
    inputs = in_worker(work.inputs_digest, night, settings, show=relay)
    if inputs == last["inputs"]:
        return Completed(name="Unchanged", message="Data, settings and code are unchanged.")
    retrain(night, settings)
    version, result = judge(night, settings)
    write_json(night.shared(LAST_NIGHT), last | {"inputs": inputs})
    if result is None:
        message = f"Training gave the weights of version {version}, whose decision is unchanged."
        publish_decision("Unchanged", [message, *facts["problems"]], {})
        return Completed(name="Unchanged", message=message)

    outcome = "Promoted" if result.promote else "Not promoted"
    message = f"{outcome}: version {version}. {result.reason}"
    publish_decision(outcome, [message, *facts["problems"]], result.figures)
    if result.promote:
        notify(settings.nightly.notify, "a new champion", message)
    return Completed(name=outcome.title().replace(" ", ""), message=message)


@step
def take_in(night: Workspace) -> None:
    in_worker(work.require_source, night, show=relay)
    take_in_source(night, NETWORK_ONLY, relay)


@step
def version_data(night: Workspace) -> None:
    in_worker(versioning.version_data, night, show=relay)


@step
def publish(night: Workspace, settings: Settings) -> None:
    in_worker(work.publish, night, settings, show=relay)


@step
def retrain(night: Workspace, settings: Settings) -> None:
    changes = in_worker(work.training_changes, night, settings, show=relay)
    run_on_its_data(night, NETWORK_ONLY | changes, relay)


@step
def judge(night: Workspace, settings: Settings) -> tuple[int, GateResult | None]:
    return in_worker(work.judge_and_prune, night, settings, show=relay)


def _require_few_lost(people: int, before: int) -> None:
    if people < (1 - MOST_LOST) * before:
        raise ReidError(
            f"The source has {people} people, and had {before} on the last night. If that is "
            "meant, run `reid nightly --once --accept-loss`."
        )


def _scheduled_before(moment: float) -> bool:
    """Whether this is a missed run of the schedule, which a night since then has made needless."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    due = run.expected_start_time if run and run.auto_scheduled else None
    return due is not None and due.timestamp() < moment
