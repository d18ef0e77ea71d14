"""ISO 8601 dates with a time."""

import re
from datetime import datetime

from rotina.model.errors import InvalidError
from rotina.model.instants import to_instant
from rotina.schedules.clock_changes import instant_at

YEARS = range(1900, 9000)


def read_iso(text: str, zone: str) -> int | None:
    """The instant, in `zone` unless the text has an offset. None if the text has another shape."""
    if not text[:4].isdigit():
        return None
    shape = re.fullmatch(
        r"(\d{4}-\d\d-\d\d(?:T\d\d|[T ]\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?)|\d{8}T\d{4}(?:\d\d)?)"
        r" ?(Z|UTC|GMT|[+-]\d\d(?::?[0-5]\d)?)?",
        text.upper(),
    )
    if shape is None:
        return None
    offset = shape[2] or ""
    try:
        moment = datetime.fromisoformat(shape[1] + ("Z" if offset.isalpha() else offset))
    except ValueError as error:
        raise InvalidError(f"there is no such date or time ({error}). Check it.") from None
    checked_year(moment.year)
    return to_instant(moment) if offset else instant_at(moment, zone)


def checked_year(year: int) -> int:
    if year not in YEARS:
        raise InvalidError(f"the year {year} is out of range. Give one from {YEARS[0]} to {YEARS[-1]}.")
    return year
