"""A search's answer in words, as the terminal, the page and the exports all give it."""

from dataclasses import asdict
from datetime import timedelta
from typing import Any

from reid.data.times import time_text
from reid.evaluation.calibration import people_needed
from reid.report.terminal import table
from reid.search.answers import Answer, Visit

# Where fewer of the known people than this are found, "no match" is weak evidence.
WEAK = 0.5
BASES = {
    "accepted": "accepted",
    "match": "match",
    "linked": "a guess, from the links",
    "nearest": "near, with no verdict",
}


def verdict(answer: Answer) -> str:
    if not answer.searched:
        return "no image passes the filters"
    if answer.match is None or answer.threshold is None:
        return "ranked, with no verdict"
    found = answer.threshold.true_match_rate
    if not answer.match and found is not None and found < WEAK:
        return f"not found, but they may be here: only {found:.0%} of known people are found"
    return "match" if answer.match else "no match"


def verdict_note(answer: Answer) -> str:
    rate, threshold = f"{100 * answer.false_match_rate:g}%", answer.threshold
    if not answer.searched:
        return f"None of the gallery's {answer.gallery_size:,} images was searched."
    if threshold is None:
        return (
            f"There is no verdict. One at {rate} false matches needs "
            f"{people_needed(answer.false_match_rate)} labelled people in the gallery whom the "
            "model has not trained on."
        )
    found = "Too few people have a match in it to tell how many are found"
    if threshold.true_match_rate is not None:
        found = f"{threshold.true_match_rate:.0%} of known people are found"
    return (
        f"For this query, a track matches if its mean is nearer than {threshold.distance:.3f}. In "
        f"this gallery of {threshold.gallery_size:,} images, up to about {rate} of strangers "
        f"match. {found}."
    )


def answer_json(answer: Answer) -> dict[str, Any]:
    """Its fields, with the verdict and the times in words too."""
    body = asdict(answer)
    body.update(verdict=verdict(answer), meaning=verdict_note(answer))
    for hit in body["hits"]:
        hit["when"] = time_text(hit["time"], answer.timezone)
    for fields, visit in zip(body["timeline"] or [], answer.timeline or [], strict=True):
        fields["shown"] = visit_words(visit, answer.timezone)
    return body


def visit_words(visit: Visit, zone: str) -> dict[str, str]:
    offset = "" if visit.offset is None else str(timedelta(seconds=int(visit.offset)))
    return {
        "entry": time_text(visit.entry, zone),
        "exit": time_text(visit.exit, zone),
        "camera": visit.camera_id or "",
        "recording": visit.video or "",
        "offset": offset,
        "track": visit.track,
        "person": visit.person_id or "",
        "distance": f"{visit.distance:.3f}",
        "why": BASES[visit.basis],
    }


def answer_rows(answer: Answer) -> list[dict[str, str]]:
    """The timeline if there is one, and else the hits. Columns that are empty are left out."""
    if answer.timeline is not None:
        rows = [visit_words(visit, answer.timezone) for visit in answer.timeline]
    else:
        grouped = any(hit.images > 1 for hit in answer.hits)
        rows = [
            {
                "rank": str(hit.rank),
                "image": hit.image_id,
                "person": hit.person_id or "",
                "camera": hit.camera_id or "",
                "track": hit.track_id or "",
                "time": time_text(hit.time, answer.timezone),
                "images": str(hit.images) if grouped else "",
                "distance": f"{hit.distance:.3f}",
                "verdict": "match" if hit.match else "",
            }
            for hit in answer.hits
        ]
    filled = {name for row in rows for name, cell in row.items() if cell}
    return [{name: cell for name, cell in row.items() if name in filled} for row in rows]


def search_text(answer: Answer) -> str:
    lines = [f"{answer.query}: {verdict(answer)}"]
    if rows := answer_rows(answer):
        lines.append(table([list(row.values()) for row in rows], list(rows[0])))
    return "\n".join([*lines, verdict_note(answer)])
