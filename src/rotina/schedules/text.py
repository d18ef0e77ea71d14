"""Schedules to and from the text that people type. Each notation's reader is loaded only when it is met."""

import functools
import re
from collections.abc import Iterator
from contextlib import contextmanager
from zoneinfo import ZoneInfo

from rotina.model.errors import InvalidError
from rotina.model.instants import iso, spoken
from rotina.model.schedule import Calendar, Interval, Once, Schedule
from rotina.schedules.clock_changes import EARLIEST
from rotina.schedules.iso import read_iso
from rotina.schedules.occurrences import HORIZON_YEARS, next_after

MAX_LENGTH = 2000


@functools.lru_cache(maxsize=1024)  # a batch of tasks is read at one instant, and many share a schedule
def parse(text: str, zone: str, now: int) -> Schedule:
    """A phrase, an ISO instant, a cron line or an RRULE, as a schedule that occurs after `now`."""
    text = _tidy(text)
    with _reading(text, "a schedule"):
        schedule = _read(text, zone, now)
        if next_after(schedule, now) is None:
            raise InvalidError(_why_never(schedule, now))
    return schedule


def parse_end(text: str, zone: str, now: int) -> int:
    """The last instant that `--until` includes. A day without a time means the end of that day."""
    from rotina.schedules.phrases.meaning import read_end

    text = _tidy(text)
    with _reading(text, "an end"):
        end = read_iso(text, zone)
        end = read_end(text, zone, now) if end is None else end
        if end <= now:
            raise InvalidError(_past(end, zone, now))
    return end


def parse_instant(text: str, zone: str) -> int:
    """An ISO 8601 date or time, in `zone` unless it has an offset."""
    text = _tidy(text)
    with _reading(text, "an instant"):
        instant = read_iso(f"{text} 00:00" if re.fullmatch(r"\d{4}-\d\d-\d\d", text) else text, zone)
        if instant is None:
            raise InvalidError("it is not ISO 8601. Write it as 2027-03-01 or 2027-03-01T09:00-03:00.")
    return instant


def as_text(schedule: Schedule) -> str:
    """What to type, at any later time and in the same zone, for the same occurrences."""
    from rotina.schedules.wording import calendar_phrase, describe

    def exact(instant: int) -> str:
        return iso(instant, ZoneInfo(schedule.zone)).replace(".000", "")

    match schedule.rule:
        case Once(at):
            return exact(at)
        case Interval(every) as rule:
            return f"{describe(rule, schedule.zone)}, starting {exact(schedule.anchor + every)}"
        case Calendar() as rule:
            return rule.source or calendar_phrase(rule)


@contextmanager
def _reading(text: str, purpose: str) -> Iterator[None]:
    """Readers raise only the cause and the next step. This puts the value in front."""
    opening = f"Cannot use {text[:120] + '…' * (len(text) > 120)!r} as {purpose}"
    try:
        yield
    except InvalidError as error:
        raise InvalidError(f"{opening}: {error}") from None
    except OverflowError:
        raise InvalidError(f"{opening}: it is beyond the calendar. Check the year.") from None


def _tidy(text: str) -> str:
    if len(text) > MAX_LENGTH:
        raise InvalidError(f"A schedule or time is at most {MAX_LENGTH} characters, not {len(text)}. Shorten it.")
    return " ".join(text.replace("\ufeff", "").split()).strip("'\"“”‘’ ")


def _read(text: str, zone: str, now: int) -> Schedule:
    from rotina.schedules.wording import describe

    if (at := read_iso(text, zone)) is not None:
        return Schedule(Once(at), zone, now, describe(Once(at), zone))
    if re.search("freq=|rrule:|dtstart", text, re.IGNORECASE):
        from rotina.schedules.rrule import read_rrule

        return read_rrule(text, zone, now)
    if _looks_like_cron(text):
        from rotina.schedules.cron import read_cron

        rule = read_cron(text)
        return Schedule(rule, zone, now, describe(rule, zone))
    from rotina.schedules.phrases.meaning import read_schedule

    return read_schedule(text, zone, now)


def _looks_like_cron(text: str) -> bool:
    fields = text.split()
    numeric = len(fields) >= 4 and all(
        not field.strip("0123456789,-/LWlw?") and field[-1] not in ",-" for field in fields[:3]
    )
    return "*" in text or numeric or (text.startswith("@") and text[1:2].isalpha())


def _why_never(schedule: Schedule, now: int) -> str:
    rule = schedule.rule
    if isinstance(rule, Once):
        return _past(rule.at, schedule.zone, now)
    if isinstance(rule, Calendar) and rule.end is not None:
        return "it never occurs between now and its UNTIL. Give a later end."
    if isinstance(rule, Calendar) and rule.count and next_after(schedule, EARLIEST) is not None:
        return "all of its COUNT is in the past. Give a later DTSTART."
    return (
        f"it never occurs: no moment in the next {HORIZON_YEARS} years fits all of its parts. "
        "Check its days, months and interval."
    )


def _past(instant: int, zone: str, now: int) -> str:
    place = ZoneInfo(zone)
    return f"{spoken(instant, place)} is in the past (it is now {spoken(now, place)}). Give a later time."
