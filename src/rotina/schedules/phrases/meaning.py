"""What kind of schedule a phrase is: a one-off, an interval or a calendar rule."""

from rotina.model.errors import InvalidError
from rotina.model.schedule import Interval, Once, Rule, Schedule
from rotina.schedules.clock_changes import LATEST
from rotina.schedules.iso import read_iso
from rotina.schedules.phrases.amounts import Amount, amount
from rotina.schedules.phrases.calendars import calendar
from rotina.schedules.phrases.clauses import Said, read_clauses
from rotina.schedules.phrases.moments import moment
from rotina.schedules.phrases.tokens import Tokens
from rotina.schedules.wording import describe

_FIRST_MILLISECOND, _LAST_MILLISECOND = 0, 1


def read_schedule(text: str, zone: str, now: int) -> Schedule:
    tokens = Tokens(text)
    if tokens.ahead(_only_an_amount):
        raise InvalidError(f"it may be a delay or an interval. Write 'in {text}' or 'every {text}'.")
    said = read_clauses(tokens)
    rule, anchor = _repeating(said, zone, now) if _repeats(said) else (Once(_instant(said, zone, now)), now)
    return Schedule(rule, zone, anchor, describe(rule, zone))


def read_end(text: str, zone: str, now: int) -> int:
    tokens = Tokens(text)
    worded = tokens.take("until")
    delay = None if worded else tokens.attempt(_only_an_amount)
    said = Said(delay=delay) if delay else read_clauses(tokens)
    if _repeats(said):
        raise InvalidError("it repeats. Give one day or time, such as 'friday 5pm' or 'in 30 minutes'.")
    return _instant(said, zone, now, _LAST_MILLISECOND)


def _only_an_amount(tokens: Tokens) -> Amount | None:
    found = amount(tokens)
    return None if tokens.peek() else found


def _repeats(said: Said) -> bool:
    found = said.dates
    several_dates = found and (
        found.monthly
        or len(found.months) > 1
        or len(found.month_days + found.nth_weekdays + found.nth_workdays) > 1
    )
    repeats = bool(said.every or said.recurs or several_dates or (said.weekdays and said.weekdays.recurring))
    if repeats and said.recurs is False and not said.every:
        raise InvalidError("it says 'once' but names several days. Take one of them out.")
    return repeats


def _instant(said: Said, zone: str, now: int, whole_day: int | None = None) -> int:
    instant = moment(said, zone, now, whole_day)
    if instant > LATEST:
        raise OverflowError
    return instant


def _repeating(said: Said, zone: str, now: int) -> tuple[Rule, int]:
    """The rule and its anchor."""
    start = _start(said.start, zone, now)
    every = said.every
    if every and every.count == 0:
        raise InvalidError("an interval of zero never occurs. Give at least 1 second.")
    # "Daily" alone is a calendar rule that lacks its time, and is refused as one.
    if every and every.length and not every.implied and said.clauses() <= {"every", "recurs", "start"}:
        return Interval(every.length), now if start is None else start - every.length
    return calendar(said, zone, now, start), now


def _start(start: Said | str | None, zone: str, now: int) -> int | None:
    if start is None:
        return None
    if isinstance(start, Said):
        if not _repeats(start):
            return _instant(start, zone, now, _FIRST_MILLISECOND)
    elif (instant := read_iso(start, zone)) is not None:
        return instant
    raise InvalidError(
        "its start is not one day or time. Write 'starting tomorrow' or 'starting 2027-03-01'."
    )
