"""CSV in which users' text stays text when a spreadsheet opens it."""

import pandas as pd


def csv_text(rows: pd.DataFrame) -> str:
    """A cell that would be taken for a formula gets an apostrophe in front."""
    safe = rows.copy()
    for name in rows.select_dtypes(["str", "object"]):
        safe[name] = rows[name].astype("str").str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return safe.to_csv(index=False, lineterminator="\n")
