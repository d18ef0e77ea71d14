"""Days and dates: `mon-fri`, `the 1st and 15th`, `last friday of the month`, `3 de março`, `25/12/2027`."""

import re
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from rotina.model.errors import InvalidError
from rotina.schedules.iso import checked_year
from rotina.schedules.phrases.tokens import Tokens
from rotina.schedules.phrases.vocabulary import MONTHS, WEEKDAYS

_TO = ("to", "until a", "until", "a")
_SETS = {"weekday": range(5), "weekend": range(5, 7)}
# In Portuguese these name both a weekday and a place in a row.
_ALSO_ORDINALS = {"segunda": 2, "quarta": 4, "quinta": 5}
_OF_THE_MONTH = ("of the month", "of every month", "of month", "in the month", "on month")
_SHOWS_A_TIME = ("am", "pm", "hour", "minute", "oclock", "past", "before")


class Weekdays(Struct, frozen=True):
    numbers: tuple[int, ...]
    recurring: bool


class Dates(Struct, frozen=True):
    """Days of a month, picked in one of three ways, and the months and year if they were named."""

    month_days: tuple[int, ...] = ()
    nth_weekdays: tuple[tuple[int, int], ...] = ()
    nth_workdays: tuple[int, ...] = ()
    months: tuple[int, ...] = ()
    year: int | None = None
    monthly: bool = False


def weekdays(tokens: Tokens) -> Weekdays | None:
    start = tokens.position
    numbers: set[int] = set()
    while group := tokens.attempt(lambda _: _weekday_group(tokens, joined=bool(numbers))):
        numbers.update(group)
    plural = any(token.endswith("s") for token in tokens.since(start))
    return Weekdays(tuple(sorted(numbers)), plural or len(numbers) > 1) if numbers else None


def _weekday_group(tokens: Tokens, joined: bool) -> list[int] | None:
    if joined and tokens.take(", and", ",", "and", "/"):
        tokens.take("on", "every", "at")
    if (name := tokens.peek().removesuffix("s")) in _SETS:
        tokens.advance()
        return list(_SETS[name])
    return _range(tokens, _weekday, 7)


def _weekday(tokens: Tokens) -> int | None:
    name = tokens.advance().removesuffix("s")
    return WEEKDAYS.index(name) if name in WEEKDAYS else None


def _month(tokens: Tokens) -> int | None:
    name = "december" if tokens.spelling() == "dez" else tokens.peek()
    tokens.advance()
    return MONTHS.index(name) if name in MONTHS else None


def _range(tokens: Tokens, read: Callable[[Tokens], int | None], cycle: int) -> list[int] | None:
    """One name, or all from one to another, round the end of the week or year if need be."""
    first = tokens.attempt(read)
    if first is None:
        return None
    last = tokens.attempt(lambda _: read(tokens) if tokens.take(*_TO) else None)
    length = 1 if last is None else (last - first) % cycle + 1 if last != first else cycle
    return [(first + step) % cycle for step in range(length)]


def months(tokens: Tokens) -> tuple[int, ...] | None:
    groups = tokens.listed(lambda _: _range(tokens, _month, 12))
    return tuple(sorted({month + 1 for group in groups for month in group})) or None


def dates(tokens: Tokens) -> Dates | None:
    return (
        tokens.attempt(_numeric_date)
        or tokens.attempt(_month_first)
        or tokens.attempt(_nth_weekdays)
        or tokens.attempt(_days_first)
    )


def _numeric_date(tokens: Tokens) -> Dates | None:
    written = tokens.advance()
    if not re.fullmatch(r"\d+/\d+|\d+([-/.])\d+\1\d+", written):
        return None
    parts = re.split("[-/.]", written)
    first, second, *third = map(int, parts)
    if len(parts[0]) == 4 and third:
        return Dates((third[0],), months=(second,), year=checked_year(first))
    if third and len(parts[2]) != 4:
        raise InvalidError(f"the date {written} is ambiguous without a four-digit year. Write it as 2027-03-01.")
    if first != second and 0 < first <= 12 and 0 < second <= 12:
        raise InvalidError(
            f"the date {written} is ambiguous: it may be {first} {MONTHS[second - 1].title()} or "
            f"{MONTHS[first - 1].title()} {second}. Name the month, or write year-month-day."
        )
    month, day = sorted((first, second))
    return Dates((day,), months=(month,), year=checked_year(third[0]) if third else None)


def _month_first(tokens: Tokens) -> Dates | None:
    named = months(tokens)
    tokens.take("the")
    days = _month_days(tokens) if named else None
    return Dates(days, months=named, year=tokens.attempt(_year)) if named and days else None


def _days_first(tokens: Tokens) -> Dates | None:
    start = tokens.position
    if edge := tokens.take("end", "start"):
        return _of_months(tokens, Dates((-1 if edge == "end" else 1,)))
    # A bare number is a day only in "monthly on 15" and "dia 15".
    led = tokens.peek(-1) in ("on", "the") and "month" in tokens.tokens
    led |= bool(tokens.take("day"))
    found = _month_days(tokens)
    if found is None:
        return None
    led |= bool({"th", "last", "second"} & tokens.since(start))
    return tokens.attempt(lambda _: _of_months(tokens, Dates(found))) or (Dates(found) if led else None)


def _of_months(tokens: Tokens, days: Dates) -> Dates | None:
    if tokens.take(*_OF_THE_MONTH):
        return replace(days, monthly=True)
    tokens.take("of", "in")
    named = months(tokens)
    return replace(days, months=named, year=tokens.attempt(_year)) if named else None


def _month_days(tokens: Tokens) -> tuple[int, ...] | None:
    return tuple(sorted({day for group in tokens.listed(_month_day_range) for day in group})) or None


def _month_day_range(tokens: Tokens) -> range | None:
    first = _month_day(tokens)
    if first is None:
        return None
    last = tokens.attempt(lambda _: _month_day(tokens) if tokens.take(*_TO) else None) or first
    if last != first and not 0 < first < last:
        raise InvalidError("a range of days must rise within the month. List the days one by one.")
    return range(first, last + 1)


def _month_day(tokens: Tokens) -> int | None:
    if tokens.peek(-1) in (",", "and", "to", "until"):
        tokens.take("on the", "on day", "the", "on", "day")
    day = tokens.attempt(_place)
    if day is not None:
        tokens.take("day")
    elif len(tokens.peek()) <= 2 and tokens.peek(1) not in _SHOWS_A_TIME:
        day = tokens.number()
    if day is not None and not 1 <= abs(day) <= 31:
        raise InvalidError(f"no month has a day {day}. Give 1 to 31, or 'the last day'.")
    return day


def _place(tokens: Tokens) -> int | None:
    """First, 2nd, last, second to last."""
    if tokens.take("last"):
        return -1
    if tokens.spelling() in ("second", "segundo"):
        place = 2
    elif tokens.peek().isdigit() and tokens.peek(1) == "th":
        place = int(tokens.advance())
    else:
        return None
    tokens.advance()
    # Each hyphen of "second-to-last" is a "to" as well. Higher numbers would read as a range.
    return -place if place in (2, 3) and tokens.take("to to to last", "to last", "last") else place


def _nth_weekdays(tokens: Tokens) -> Dates | None:
    found = Dates()
    for places, weekday in tokens.listed(_places_of_weekday):
        if any(not 1 <= abs(place) <= (23 if weekday is None else 5) for place in places):
            raise InvalidError("no month has that many such days. Give a smaller number, or 'last'.")
        if weekday is None:
            found = Dates(nth_weekdays=found.nth_weekdays, nth_workdays=(*found.nth_workdays, *places))
        else:
            nth = (*found.nth_weekdays, *((weekday, place) for place in places))
            found = Dates(nth_weekdays=nth, nth_workdays=found.nth_workdays)
    if bool(found.nth_weekdays) == bool(found.nth_workdays):
        return None
    return tokens.attempt(lambda _: _of_months(tokens, found)) or found


def _places_of_weekday(tokens: Tokens) -> tuple[list[int], int | None] | None:
    """`first and third Monday`. The weekday is None for `weekday`: any of Monday to Friday."""
    tokens.take("the", "on the", "on")
    places = tokens.listed(_place_of_weekday)
    if not places:
        return None
    if tokens.take("weekday", "weekdays"):
        return places, None
    weekday = _weekday(tokens)
    return None if weekday is None else (places, weekday)


def _place_of_weekday(tokens: Tokens) -> int | None:
    tokens.take("the")
    place = _ALSO_ORDINALS.get(tokens.spelling())
    before_a_weekday = tokens.peek(1).removesuffix("s") in WEEKDAYS or (
        tokens.peek(1) == "and" and tokens.peek(3) in WEEKDAYS
    )
    if place and before_a_weekday and "month" in tokens.tokens:
        tokens.advance()
        return place
    return _place(tokens)


def _year(tokens: Tokens) -> int | None:
    tokens.take(",", "of")
    year = tokens.number() if len(tokens.peek()) == 4 else None
    return None if year is None else checked_year(year)
