"""One night: take in the data, retrain if anything changed, and let the gate decide."""

import os
import textwrap
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.blocks.core import Block
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.runtime import task_run
from prefect.states import Completed, Failed, State

from reid.data.splits import Split
from reid.errors import PassingError, ReidError, explain
from reid.flows.code_digest import code_digest
from reid.flows.locking import workspace_lock
from reid.flows.night_workspace import NETWORK_ONLY, repro
from reid.flows.pipeline import relay, shared_prefect
from reid.flows.planning import checked, outside_inputs, plan_of
from reid.flows.processes import guard_family
from reid.flows.stages import inner_stages
from reid.report.terminal import table
from reid.retrieval.gate import Decision
from reid.settings.loading import PARAMS, read_changes, resolve
from reid.settings.recipes import Changes
from reid.settings.schema import Settings
from reid.storage import digest_of, file_digest, read_json, write_json
from reid.tasks import champions, gate, paths
from reid.tasks.registry import CHAMPION

LAST = paths.STATE / "last-night.json"
RETRY_SECONDS = [10.0, 120.0]
MOST_LOST, NIGHTS_KEPT = 0.2, 100


def _is_passing(task: Any, run: Any, state: State[Any]) -> bool:
    """A bad dataset or a bad setting would only fail again."""
    error = state.result(raise_on_failure=False)
    return isinstance(error, PassingError) or not isinstance(error, ReidError)


step = task(
    task_run_name=lambda: task_run.task_name,
    cache_policy=NO_CACHE,
    retries=len(RETRY_SECONDS),
    retry_delay_seconds=RETRY_SECONDS,
    retry_condition_fn=_is_passing,
)


@flow(name="nightly")
def nightly_flow(workspace: str, accept_loss: bool = False) -> State[Any]:
    """Retrain on the source as it is now, and promote the model if it is better."""
    if not Path(workspace, PARAMS).is_file():
        return Failed(message=f"This machine has no workspace at {workspace}. See --workspace.")
    os.chdir(workspace)
    guard_family(watch_dvc=False)
    blocks: list[str] = []
    try:
        with workspace_lock(relay):
            changes = read_changes()
            blocks = resolve({"nightly.notify": changes.get("nightly.notify")}).nightly.notify
            return _noted(_night(changes, blocks, accept_loss))
    except Exception as error:
        if not (explained := explain(error)):
            get_run_logger().exception("an unexpected error")
        cause = f"The night failed. {explained or repr(error)}"
        _record("Failed", cause, {})
        _announce(blocks, "the night failed", cause)
        return _noted(Failed(message=cause))


def _night(changes: Changes, blocks: list[str], accept_loss: bool) -> State[Any]:
    last: dict[str, Any] = read_json(LAST) if LAST.exists() else {"began": 0, "inputs": None}
    if _scheduled_before(last["began"]):
        return Completed(name="Skipped", message="A later night has run since this one was due.")
    last["began"] = time.time()
    write_json(LAST, last)

    settings = checked({**changes, **NETWORK_ONLY})
    take_in()
    rows = Split.read(paths.NIGHTLY / paths.SPLITS).rows
    people, before = rows.person_id.nunique(), last.get("people", 0)
    if people < (1 - MOST_LOST) * before and not accept_loss:
        raise ReidError(
            f"The source has {people} people, and had {before} on the last night. If that is "
            "meant, run `reid nightly --once --accept-loss`."
        )
    last["people"] = people
    write_json(LAST, last)
    if "gate" not in set(rows.subset):
        raise ReidError(
            "A champion is chosen on gate people, and this split has none. Use your own data or "
            "demo; in a manifest, give some people the subset gate, or no subset."
        )
    if (inputs := _inputs(settings)) == last["inputs"]:
        return Completed(name="Unchanged", message="Data, settings and code are unchanged.")
    retrain(settings)
    version, decision = judge(settings)
    write_json(LAST, {**last, "inputs": inputs})
    if decision is None:
        message = f"Training gave the weights of version {version}, whose decision is unchanged."
        return Completed(name="Unchanged", message=message)

    outcome = "Promoted" if decision.promote else "Not promoted"
    message = f"{outcome}: version {version}. {decision.reason}"
    problems = read_json(paths.NIGHTLY / paths.DATASET)["problems"]
    _record(outcome, "\n".join([message, *problems]), decision.figures)
    if decision.promote:
        _announce(blocks, "a new champion", message)
    try:
        champions.prune(settings.nightly.keep)
    except Exception as error:  # The decision stands, and the next night prunes again.
        relay(f"Pruning failed: {error}")
    return Completed(name=outcome.title().replace(" ", ""), message=message)


@step
def take_in() -> None:
    repro("split", show=relay)


@step
def retrain(settings: Settings) -> None:
    budget = min(settings.nightly.budget_minutes, settings.train.budget_minutes or float("inf"))
    changes: Changes = {"train.budget_minutes": budget}
    if settings.nightly.from_champion and (champion := champions.champion()):
        changes["train.start_from"] = champions.uri(champion)
    # One stage at a time, so that the source is not read a second time.
    for stage in ("settings", "flow"):
        repro("--single-item", stage, show=relay, changes=changes, variables=shared_prefect())


@step
def judge(settings: Settings) -> tuple[int, Decision | None]:
    return gate.judge(paths.NIGHTLY, settings.nightly.floor, settings.train.device)


def _inputs(settings: Settings) -> str:
    """A digest of the data, the settings and the code. Who is champion is no part of it."""
    start, *own_code = outside_inputs(settings)
    outside = own_code if settings.train.start_from == CHAMPION else [start, *own_code]
    plans = [asdict(plan_of(stage)) for stage in inner_stages(settings, outside)]
    rules = settings.nightly.model_dump(include={"from_champion", "budget_minutes", "floor"})
    data = file_digest(paths.NIGHTLY / paths.SPLITS)
    return digest_of([data, plans, rules, code_digest("reid.tasks.gate")])


def _scheduled_before(moment: float) -> bool:
    """Whether this is a missed run of the schedule, which a night since then has made needless."""
    context = FlowRunContext.get()
    run = context.flow_run if context else None
    due = run.expected_start_time if run and run.auto_scheduled else None
    return due is not None and due.timestamp() < moment


def _noted(state: State[Any]) -> State[Any]:
    """Add the night's end to the list that `reid status` shows."""
    nights = read_json(paths.NIGHTS) if paths.NIGHTS.exists() else []
    now = datetime.now(UTC).isoformat(timespec="seconds")
    nights.append({"time": now, "outcome": state.name, "message": state.message})
    with suppress(OSError):  # A night that failed on a full disk must still give its cause.
        write_json(paths.NIGHTS, nights[-NIGHTS_KEPT:])
    return state


def _record(outcome: str, text: str, figures: Mapping[str, float]) -> None:
    rows = [[name, f"{value:.4g}"] for name, value in figures.items()]
    quoted = textwrap.indent(text, "    ")  # A code block keeps file names from being markup.
    markdown = (
        f"# {outcome}\n\n{quoted}\n\n{table(rows, ['gate', 'value'], 'github') if rows else ''}"
    )
    create_markdown_artifact(markdown, key="nightly-decision", description=outcome)


def _announce(blocks: list[str], subject: str, body: str) -> None:
    for slug in blocks:
        try:
            block: Any = Block.load(slug)
            block.notify(body, f"reidflow: {subject}")
        except Exception as error:  # A message that cannot be sent must not undo the night.
            relay(f"The notification block {slug} failed: {error}")
