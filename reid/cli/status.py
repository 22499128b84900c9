"""`reid status`: the champion and why, the recent nights, the next one, and the galleries."""

from dataclasses import asdict
from typing import TypedDict

from reid.data.times import time_text
from reid.errors import ReidError
from reid.flows.prefect.cron import next_run
from reid.search.own_gallery import GalleryFacts, gallery_facts
from reid.settings.dataset import DatasetSettings
from reid.settings.loading import read_changes, resolve
from reid.storage.tables import read_header
from reid.tracking.champions import Registry
from reid.tracking.store import Store
from reid.tracking.succession import hold
from reid.tracking.uris import version_uri
from reid.workspace.galleries import galleries_of
from reid.workspace.nights import nights_of
from reid.workspace.paths import Workspace

RECENT = 7


class Champion(TypedDict):
    version: int
    reason: str
    decision: str


class OutdatedGallery(TypedDict):
    path: str
    model: str | None
    rolled_back: bool


class FromSettings(TypedDict):
    next_run: str | None
    keep_days: float | None
    timezone: str
    error: str | None


class Status(FromSettings):
    """`history` and `nights` have the fields of `Change` and `Night`."""

    champion: Champion | None
    hold: str | None
    history: list[dict[str, object]]
    nights: list[dict[str, object]]
    gallery: GalleryFacts | None
    galleries: list[OutdatedGallery]


def status(workspace: Workspace) -> Status:
    registry = Registry(Store(workspace))
    history, champion, galleries = registry.history(), None, []
    if history and (number := history[-1].version):
        reason, decision = history[-1].reason, registry.description(number)
        champion = Champion(version=number, reason=reason, decision=decision)
        rejected = [
            version_uri(c.previous) for c in history if c.cause == "rollback" and c.previous
        ]
        for path in galleries_of(workspace).present:
            if (model := read_header(path).get("model", {}).get("uri")) != version_uri(number):
                gallery = OutdatedGallery(
                    path=str(path), model=model, rolled_back=model in rejected
                )
                galleries.append(gallery)
    return {
        "champion": champion,
        "hold": hold(history),
        "history": list(map(asdict, history)),
        "nights": list(map(asdict, nights_of(workspace)[-RECENT:])),
        "gallery": gallery_facts(workspace),
        "galleries": galleries,
        **_from_settings(workspace),
    }


def _from_settings(workspace: Workspace) -> FromSettings:
    """A mistake in params.yaml hides only these. It is when the rest is most wanted."""
    try:
        settings = resolve(read_changes(workspace.params))
        return {
            "next_run": next_run(settings.nightly).isoformat(),
            "keep_days": settings.dataset.keep_days,
            "timezone": settings.dataset.timezone,
            "error": None,
        }
    except ReidError as error:
        return {"next_run": None, "keep_days": None, "timezone": "UTC", "error": str(error)}


def status_text(facts: Status) -> str:
    champion = facts["champion"]
    lines = ["There is no champion. `reid nightly --once` or `reid promote` makes the first."]
    if champion:
        lines = ["Champion: version {version}. {reason}\n{decision}".format(**champion).strip()]
    if facts["hold"]:
        lines.append(f"{facts['hold']}. Nights promote nothing until `reid promote`.")
    lines += ["", "Recent nights:" if facts["nights"] else "No night has run."]
    lines += ["  {time}  {message}".format(**night) for night in facts["nights"]]
    if not facts["error"]:
        lines.append(f"Next, while `reid nightly` is serving: {facts['next_run']}")
    lines += ["", _gallery_text(facts["gallery"], champion, facts["timezone"])]
    if facts["keep_days"] is not None:
        lines.append(DatasetSettings(keep_days=facts["keep_days"]).retention)
    if facts["galleries"]:
        lines += ["", "Galleries that are not on the champion; `reid reembed` moves one:"]
    for gallery in facts["galleries"]:
        note = ", which was rolled back" if gallery["rolled_back"] else ""
        lines.append(f"  {gallery['path']}: {gallery['model']}{note}")
    return "\n".join(lines)


def _gallery_text(gallery: GalleryFacts | None, champion: Champion | None, zone: str) -> str:
    if not gallery:
        return "The workspace has no gallery yet. A night or `reid search` makes it."
    text = "Gallery: {images} images on {model}".format(**gallery)
    if champion and gallery["model"] != version_uri(champion["version"]):
        text += ", which is not the champion"
    text += f", updated {time_text(gallery['updated'], zone)}."
    if gallery["newest"] is not None:
        text += f" The newest is from {time_text(gallery['newest'], zone)}."
    if gallery["behind"]:
        text += f" It lacks {gallery['behind']} images, which the next night or search adds."
    return text
