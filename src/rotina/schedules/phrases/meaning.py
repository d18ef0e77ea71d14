"""What kind of schedule a phrase is: a one-off, an interval or a calendar rule."""

from datetime import datetime

from rotina.model.errors import InvalidError
from rotina.model.schedule import Interval, Once, Schedule
from rotina.schedules.clock_changes import LATEST, wall_time
from rotina.schedules.iso import read_iso
from rotina.schedules.phrases.amounts import Amount, amount
from rotina.schedules.phrases.calendars import calendar
from rotina.schedules.phrases.clauses import Said, read_clauses
from rotina.schedules.phrases.clock import Time
from rotina.schedules.phrases.dates import Dates, Weekdays
from rotina.schedules.phrases.moments import moment
from rotina.schedules.phrases.tokens import Tokens
from rotina.schedules.wording import describe, starting

_FIRST_MILLISECOND, _LAST_MILLISECOND = 0, 1


def read_schedule(text: str, zone: str, now: int) -> Schedule:
    tokens = Tokens(text)
    if tokens.ahead(_only_an_amount):
        as_a_time = f", 'at {text}'" if "h" in tokens.spellings else ""
        raise InvalidError(f"alone it is ambiguous. Write 'in {text}'{as_a_time} or 'every {text}'.")
    said = read_clauses(tokens)
    if _repeats(said) or (said.dates and said.dates.monthly and said.recurs is None):
        return _repeating(said, zone, now)
    once = Once(_instant(said, zone, now))
    return Schedule(once, zone, now, describe(once, zone))


def read_end(text: str, zone: str, now: int) -> int:
    tokens = Tokens(text)
    delay = None if tokens.take("until", "for") == "until" else tokens.attempt(_only_an_amount)
    said = Said(delay=delay) if delay else read_clauses(tokens)
    if _repeats(said):
        raise InvalidError("it repeats. Give one day or time, such as 'friday 5pm' or 'in 30 minutes'.")
    return _instant(said, zone, now, _LAST_MILLISECOND)


def _only_an_amount(tokens: Tokens) -> Amount | None:
    found = amount(tokens)
    return None if tokens.peek() else found


def _repeats(said: Said) -> bool:
    if said.every or said.pace or said.recurs:
        return True
    found = said.dates or Dates()
    days = len(found.month_days + found.nth_weekdays + found.nth_workdays)
    several = days > 1 or len(found.months) > 1 or bool(said.weekdays and said.weekdays.recurring)
    if several and (found.months or said.recurs is False):
        raise InvalidError(
            "it names several days but does not repeat. Add 'every' or 'yearly', or make a task for each."
        )
    return several


def _instant(said: Said, zone: str, now: int, whole_day: int | None = None) -> int:
    instant = moment(said, zone, now, whole_day)
    if instant > LATEST:
        raise OverflowError
    return instant


def _repeating(said: Said, zone: str, now: int) -> Schedule:
    start = _start(said.start, zone, now)
    if start is not None:
        _follow_start(said, wall_time(start, zone))
    every = said.every or said.pace
    # "Daily" alone is a calendar rule that lacks its time, and is refused as one.
    if every and every.length and not every.implied and len(said.clauses() - {"recurs", "start"}) == 1:
        interval = Interval(every.length)
        if start is None:
            return Schedule(interval, zone, now, describe(interval, zone))
        words = describe(interval, zone) + (starting(wall_time(start, zone)) if start > now else "")
        return Schedule(interval, zone, start - interval.every, words)
    rule = calendar(said, zone, now, start)
    return Schedule(rule, zone, now, describe(rule, zone))


def _follow_start(said: Said, start: datetime) -> None:
    """In 'every 2 weeks starting monday at 9', the start gives the rule its day and time."""
    unit = said.every.unit if said.every else "day"
    if not isinstance(said.start, Said) or said.pace or not (said.times or said.start.times):
        return
    said.times = said.times or (Time(start.hour, start.minute * 60 + start.second, exact=True),)
    if unit == "week":
        said.weekdays = said.weekdays or Weekdays((start.weekday(),), recurring=True)
    elif unit != "day":
        said.dates = said.dates or Dates((start.day,), months=(start.month,) if unit == "year" else ())


def _start(start: Said | str | None, zone: str, now: int) -> int | None:
    if start is None:
        return None
    if isinstance(start, Said):
        if not _repeats(start):
            return _instant(start, zone, now, _FIRST_MILLISECOND)
    elif (instant := read_iso(start, zone)) is not None:
        return instant
    raise InvalidError("its start is not one day or time. Write 'starting tomorrow' or 'starting 2027-03-01'.")
