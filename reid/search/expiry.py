"""Rows that a gallery keeps only for so many days."""

import time

import pandas as pd

from reid.data.tracks import FIRST_DATE
from reid.record.state import DAY


def expired(rows: pd.DataFrame, keep_days: float) -> "pd.Series[bool]":
    """An image is as old as its `time`, if that is a date, and otherwise as its file was found."""
    taken = rows.time.where(rows.time > FIRST_DATE, rows.modified)
    return taken < time.time() - keep_days * DAY
