"""`reid status`: the champion and why, the recent nights, the next one, and the galleries."""

from typing import Any

from reid.data.times import time_text
from reid.flows.prefect.cron import next_run
from reid.search.own_gallery import gallery_facts
from reid.settings.dataset import DatasetSettings
from reid.settings.loading import read_changes, resolve
from reid.storage.files import read_json
from reid.storage.tables import read_header
from reid.tracking.champions import BY_HAND, Registry
from reid.tracking.store import Store
from reid.tracking.uris import ROLLED_BACK, version_uri
from reid.workspace.galleries import galleries_of
from reid.workspace.paths import Workspace

RECENT = 7


def status(workspace: Workspace) -> dict[str, Any]:
    registry, nights = Registry(Store(workspace)), workspace.shared("nights.json")
    versions = {version_uri(version.version): version for version in registry.versions()}
    champion, galleries = None, []
    if number := registry.champion():
        version = versions[version_uri(number)]
        by_hand = version.tags.get(BY_HAND)
        reason = f"It was promoted by hand at {by_hand}." if by_hand else version.description
        champion = {"version": number, "reason": reason}
        for path in galleries_of(workspace).present:
            if (model := read_header(path).get("model", {}).get("uri")) != version_uri(number):
                rolled_back = model in versions and ROLLED_BACK in versions[model].tags
                galleries.append({"path": str(path), "model": model, "rolled_back": rolled_back})
    settings = resolve(read_changes(workspace.params))
    return {
        "champion": champion,
        "hold": registry.hold(),
        "nights": read_json(nights)[-RECENT:] if nights.exists() else [],
        "next_run": next_run(settings.nightly).isoformat(),
        "gallery": gallery_facts(workspace),
        "galleries": galleries,
        "keep_days": settings.dataset.keep_days,
        "timezone": settings.dataset.timezone,
    }


def status_text(facts: dict[str, Any]) -> str:
    champion = facts["champion"]
    lines = ["Champion: version {version}. {reason}".format(**champion)] if champion else []
    lines = lines or ["There is no champion. `reid nightly --once` makes the first."]
    if facts["hold"]:
        lines.append(f"{facts['hold']}. Nights promote nothing until `reid promote`.")
    lines += ["", "Recent nights:" if facts["nights"] else "No night has run."]
    lines += ["  {time}  {message}".format(**night) for night in facts["nights"]]
    lines.append(f"Next, while `reid nightly` is serving: {facts['next_run']}")
    lines += ["", _gallery_text(facts["gallery"], champion, facts["timezone"])]
    lines.append(DatasetSettings(keep_days=facts["keep_days"]).retention)
    if facts["galleries"]:
        lines += ["", "Galleries that are not on the champion; `reid reembed` moves one:"]
    for gallery in facts["galleries"]:
        note = ", which was rolled back" if gallery["rolled_back"] else ""
        lines.append(f"  {gallery['path']}: {gallery['model']}{note}")
    return "\n".join(lines)


def _gallery_text(
    gallery: dict[str, Any] | None, champion: dict[str, Any] | None, zone: str
) -> str:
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
