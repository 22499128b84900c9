"""Finding what would make scores on own data wrong."""

import pandas as pd

from reid.data.datasets.custom.splitting import person_subsets, side_of
from reid.data.listing import Problem, ProblemKind

PLACEHOLDERS = r"-1|00-1|unknown|junk|distractors?|others?|misc|unlabell?ed|unsorted"


def screen(index: pd.DataFrame) -> tuple[pd.DataFrame, list[Problem]]:
    """Keep one of a person's identical files, and none that two people share."""
    problems = _straddlers(index) + _lookalikes(index.person_id) + _lookalikes(index.camera_id)
    problems += _placeholders(index.person_id)
    copies = index[index.duplicated("digest", keep=False)].sort_values(["person_id", "image_id"])
    subsets, dropped, barred = person_subsets(index), set(), set()
    for _, group in copies.groupby("digest"):
        names, people = ", ".join(group.image_id), set(group.person_id.dropna())
        if len(people) <= 1:
            # The copy that stays must not depend on file names, which differ between layouts.
            # A given query may also stand in the gallery, where it serves the other queries.
            ordered = group.sort_values(["person_id", "camera_id"], kind="stable")
            if extra := set(ordered.image_id[(ordered.subset == "query").duplicated()]):
                dropped |= extra
                problems.append(Problem("duplicate", f"{names}: the same bytes; one is kept"))
            continue
        dropped |= set(group.image_id)
        problems.append(Problem("conflict", f"{names}: the same bytes under two people; left out"))
        if any(subsets[person] != "train" for person in people):
            barred |= {person for person in people if subsets[person] == "train"}
    for person in sorted(barred):
        message = f"person {person} shares an image with a held-out person, and is not trained on"
        problems.append(Problem("conflict", message))
    kept = index[~index.image_id.isin(dropped) & ~index.person_id.isin(barred)]
    if 0 < (unknown := kept.camera_id.isna().sum()) < len(kept):
        message = f"{unknown} images have no camera; they are never counted as a match"
        problems.append(Problem("camera", message))
    return kept, problems


def _straddlers(index: pd.DataFrame) -> list[Problem]:
    sides = side_of(index.subset).dropna().groupby(index.person_id).unique()
    torn = sides[sides.map(len) > 1]
    problems = []
    for subsets, people in torn.groupby(torn.map(lambda names: " and ".join(sorted(names)))):
        more = f", and so are {len(people) - 1} more" if len(people) > 1 else ""
        problems.append(
            Problem("fatal", f"person {people.index[0]} is in {subsets}{more}; choose one")
        )
    return problems


def _placeholders(people: "pd.Series[str]") -> list[Problem]:
    """Ids that often stand for nobody. 0000 does in Market-1501, but is also many a first id."""
    sizes = people.value_counts().sort_index()
    names = sizes.index.str.replace(r".*/", "", regex=True)
    suspect = names.str.fullmatch(PLACEHOLDERS, case=False)
    suspect |= (names == "0000") & (sizes > 2 * sizes.median())
    return [
        Problem(
            "placeholder",
            f"{count} images count as one person, {name}. If that stands for nobody, leave them "
            f'out with dataset.exclude: ["{name}"]',
        )
        for name, count in sizes[suspect].items()
    ]


def _lookalikes(ids: "pd.Series[str]") -> list[Problem]:
    """Ids are text, so these would count apart. 12 beside 12.0 is a spreadsheet's doing."""
    names = ids.dropna().drop_duplicates().sort_values()
    spellings: dict[tuple[ProblemKind, str], pd.Series[str]] = {
        ("fatal", "write it one way"): names.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True),
        ("lookalike", "they count as different"): names.str.casefold(),
    }
    return [
        Problem(kind, f"{ids.name} {' and '.join(group)} look like one id; {remedy}")
        for (kind, remedy), plain in spellings.items()
        for _, group in names[plain.duplicated(keep=False)].groupby(plain)
    ]
