"""`reid status`: the champion and why, the recent nights, the next one, and stale galleries."""

from pathlib import Path
from typing import Any

from reid.flows.cron import next_run
from reid.settings.loading import read_changes, resolve
from reid.storage import read_json
from reid.tables import read_header
from reid.tasks import champions, paths
from reid.tasks.registry import ROLLED_BACK

RECENT = 7


def status() -> dict[str, Any]:
    nightly, number = resolve(read_changes()).nightly, champions.champion()
    versions = {champions.uri(version.version): version for version in champions.versions()}
    champion = None
    if number:
        version = versions[champions.uri(number)]
        by_hand = version.tags.get(champions.BY_HAND)
        reason = f"It was promoted by hand at {by_hand}." if by_hand else version.description
        champion = {"version": number, "reason": reason}
    galleries = []
    for path in filter(Path.is_file, map(Path, _listed(paths.GALLERIES))):
        model = read_header(path).get("model", {}).get("uri")
        if number and model != champions.uri(number):
            rolled_back = model in versions and ROLLED_BACK in versions[model].tags
            galleries.append({"path": str(path), "model": model, "rolled_back": rolled_back})
    return {
        "champion": champion,
        "hold": champions.hold(),
        "nights": _listed(paths.NIGHTS)[-RECENT:],
        "next_run": next_run(nightly).isoformat(),
        "galleries": galleries,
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
    if facts["galleries"]:
        lines += ["", "Galleries that are not on the champion; `reid reembed` moves one:"]
    for gallery in facts["galleries"]:
        note = ", which was rolled back" if gallery["rolled_back"] else ""
        lines.append(f"  {gallery['path']}: {gallery['model']}{note}")
    return "\n".join(lines)


def _listed(path: Path) -> list[Any]:
    return list(read_json(path)) if path.exists() else []
