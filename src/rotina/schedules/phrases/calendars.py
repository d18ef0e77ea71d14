"""The calendar rule that a repeating phrase names."""

from datetime import datetime
from typing import cast

from msgspec.structs import replace

from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, HOUR, MINUTE
from rotina.model.schedule import Calendar, Days, Schedule, Stride, Unit
from rotina.schedules.clock_changes import instant_at, wall_time
from rotina.schedules.days import MINUTES_A_DAY, grouped
from rotina.schedules.occurrences import next_after
from rotina.schedules.phrases.amounts import Amount
from rotina.schedules.phrases.clauses import Said
from rotina.schedules.phrases.clock import Time, check_halves
from rotina.schedules.phrases.moments import days_picked

_SHORTEST_MONTH = 28


def calendar(said: Said, zone: str, now: int, start: int | None) -> Calendar:
    if refused := said.clauses() & {"delay", "days_ahead", "which"}:
        said.allow_only("a repeating rule (write 'starting tomorrow' for its start)", *said.clauses() - refused)
    every = said.every
    days = _days(said, every)
    step = said.pace.length if said.pace else None
    times = _listed_times(said, days) if step is None else _paced_times(said, step, days)
    groups = grouped(times)
    rule = Calendar(groups, days, steady=(step is not None and step <= HOUR) or not groups[0].hours)
    if start is not None:
        rule = replace(rule, start=wall_time(start, zone))
    if every is None or every.count == 1:
        return rule
    # The count of days, weeks or months begins at the first time that fits.
    first = next_after(Schedule(rule, zone, now, ""), now if start is None else start - 1)
    opening = datetime.fromordinal(wall_time(first or now, zone).toordinal())
    if rule.start and instant_at(opening, zone) < (start or 0):
        opening = rule.start
    return replace(rule, stride=Stride(every.count, cast(Unit, every.unit)), start=opening)


def _days(said: Said, every: Amount | None) -> Days:
    unit = every.unit if every else None
    weekdays = set(said.weekdays.numbers if said.weekdays else range(7))
    weekdays -= set(said.excepted.numbers if said.excepted else ())
    if not weekdays:
        raise InvalidError("it never occurs: no day of the week is left. Leave out fewer days.")
    if said.dates is None:
        if unit in ("month", "year") or (unit == "week" and not said.weekdays):
            example = {"week": "on monday", "month": "on the 1st", "year": "on March 1"}[unit]
            raise InvalidError(f"it does not say on which day of the {unit}. Add that, as in '{example}'.")
        return Days(said.months, weekdays=tuple((day, 0) for day in sorted(weekdays)) if len(weekdays) < 7 else ())
    days = days_picked(said.dates)
    if said.weekdays or said.excepted or said.dates.year or unit in ("day", "week") or (said.months and days.months):
        raise InvalidError("it picks its days in two ways that do not combine. Keep one, or write an RRULE.")
    if days.months and not (unit or said.recurs):
        raise InvalidError("it may mean one day or every year. Add 'yearly', or use 'starting' with --until.")
    days = replace(days, months=days.months or said.months)
    if unit == "year" and not days.months:
        raise InvalidError("it does not say in which month. Add that, as in 'on March 1'.")
    # "February 29" waits for a leap year, while "monthly on 31" means the end of each month.
    return replace(days, clamp=len(days.months) != 1 and max(days.month_days, default=0) > _SHORTEST_MONTH)


def _listed_times(said: Said, days: Days) -> list[int]:
    if said.clauses() & {"window", "marks", "on_the_clock"}:
        raise InvalidError("it does not say how often within the day. Add 'hourly', 'every 15 minutes' or the like.")
    if not said.times:
        raise InvalidError("it gives no time of day. Add one, such as 'at 9'; 'every 24 hours' counts from now.")
    return [_minute(time, said.day_part, days) for time in said.times]


def _minute(time: Time, day_part: str, days: Days) -> int:
    minute, second = divmod(time.of_day(day_part), 60)
    if second:
        raise InvalidError("a calendar rule runs on whole minutes. Leave out the seconds.")
    if days != Days() and minute >= MINUTES_A_DAY and "night" in (time.part, day_part):
        raise InvalidError("that night ends on the following day. Name that day, with a time such as 01:00.")
    return minute % MINUTES_A_DAY


def _paced_times(said: Said, step: int, days: Days) -> list[int]:
    if step == HOUR and said.times and not said.times[0].marked:
        raise InvalidError(f"it may mean an hour or a minute. Write 'hourly at :{said.times[0].hour:02}'.")
    if said.times or said.day_part:
        raise InvalidError(
            "a time of day does not go with an interval in hours or minutes. "
            "Write 'from 9 to 17', 'at :15' or 'starting at 9'."
        )
    if step % MINUTE or step >= DAY or (said.marks and step % HOUR):
        raise InvalidError(
            "within a day, an interval is whole minutes under 24 hours, and whole hours to take a mark. "
            "Change the interval, or give it alone."
        )
    first, last = _window(said.window, days) if said.window else (0, MINUTES_A_DAY - 1)
    if said.marks:
        hours = range(first // 60 * 60, last + 1, step // MINUTE)
        times = [hour + mark for hour in hours for mark in said.marks if first <= hour + mark <= last]
    else:
        times = list(range(first, last + 1, step // MINUTE))
    if len(times) < 2:
        raise InvalidError("the range of hours is too short for its interval. Widen it, or name the one time.")
    return [time % MINUTES_A_DAY for time in times]


def _window(window: tuple[Time, ...], days: Days) -> tuple[int, int]:
    """Its first and last minute, the last counted past midnight if it runs overnight."""
    check_halves(list(window))
    first, last = (_minute(time, "", Days()) for time in window)
    if last > first:
        return first, last
    if days == Days():
        return first, last + MINUTES_A_DAY - (first == last)
    if last == 0:
        return first, MINUTES_A_DAY - 1
    raise InvalidError("the hours run past midnight into another day. Make one task for each side of midnight.")
