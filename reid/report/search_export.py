"""A search for a colleague: as CSV, or as one HTML file with its pictures inside."""

import base64
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from reid.data.images import Picture, as_image, as_jpeg
from reid.errors import ReidError
from reid.report.search_text import answer_rows, verdict, verdict_note
from reid.search.answers import Answer
from reid.storage.files import atomic
from reid.storage.permissions import closed_bits, restrict
from reid.storage.spreadsheets import csv_text

FORMATS = ("csv", "html")


def format_of(path: Path) -> str:
    if (kind := path.suffix.lower().removeprefix(".")) not in FORMATS:
        raise ReidError(f"The export {path} needs a name that ends in .csv or .html.")
    return kind


def save_export(answers: Sequence[Answer], path: Path) -> None:
    """No more readable than the images that it shows."""
    text = as_csv(answers) if format_of(path) == "csv" else as_html(answers)
    with atomic(path) as partial:
        partial.write_text(text, "utf-8")
        restrict([partial], closed_bits(file for a in answers for file in [a.query, *_files(a)]))


def as_csv(answers: Sequence[Answer]) -> str:
    rows = [{"query": a.query} | row for a in answers for row in answer_rows(a)]
    return csv_text(pd.DataFrame(rows or {"query": []}, dtype="str"))


def as_html(answers: Sequence[Answer], queries: Sequence[Picture] | None = None) -> str:
    """`queries` are the pictures that were searched for, where they are not files."""
    from jinja2 import Environment, PackageLoader

    searches = [
        {
            "query": _inline(query),
            "verdict": verdict(answer),
            "note": verdict_note(answer),
            "model": answer.model,
            "rows": answer_rows(answer),
            "pictures": list(map(_inline, _files(answer))),
        }
        for answer, query in zip(answers, queries or [a.query for a in answers], strict=True)
    ]
    templates = Environment(loader=PackageLoader("reid.report", ""), autoescape=True)
    return templates.get_template("search.html.j2").render(searches=searches)


def _files(answer: Answer) -> list[str]:
    return [one.path for one in (answer.hits if answer.timeline is None else answer.timeline)]


def _inline(picture: Picture) -> str:
    """Empty for a file that is gone."""
    with suppress(ReidError):
        return "data:image/jpeg;base64," + base64.b64encode(as_jpeg(as_image(picture))).decode()
    return ""
