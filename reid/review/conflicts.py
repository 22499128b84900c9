"""What has become of each decision: whether it counts, and whether somebody disagrees."""

from collections import defaultdict
from collections.abc import Sequence

from reid.data.times import time_text
from reid.people.decisions import Decision
from reid.people.identifying import People
from reid.review.shapes import OwnDecision


def conflicts(decisions: Sequence[Decision], people: People) -> dict[str, str]:
    """A sentence for each decision that another contradicts, by its id."""
    overruled = {decision.id for decision in people.contradicted}
    answers: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for decision in decisions:
        if decision.kind != "unsure":
            answers[decision.question].add(decision.kind)
    notes = {}
    for decision in decisions:
        others = answers[decision.question] - {decision.kind}
        if others and decision.kind != "unsure":
            notes[decision.id] = f"Another reviewer said: {', '.join(sorted(others))}."
            if decision.id in overruled:
                notes[decision.id] += " That overrules yours."
        elif decision.id in overruled:
            notes[decision.id] = "Not applied, because other decisions keep the two apart."
    return notes


def own_list(
    own: Sequence[Decision], disputed: dict[str, str], people: People, zone: str, most: int
) -> list[OwnDecision]:
    """A reviewer's latest decisions and all their disputed ones, the newest first."""
    gone = {decision.id for decision in people.unplaced}
    return [
        {
            "id": decision.id,
            "choice": decision.kind,
            "images": [] if decision.id in gone else [decision.first, decision.second],
            "when": time_text(decision.time, zone),
            "conflict": disputed.get(decision.id),
        }
        for age, decision in enumerate(reversed(own))
        if age < most or decision.id in disputed
    ]
