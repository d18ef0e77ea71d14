"""The one moment that a phrase names: a one-off, the start of a rule, or an end."""

from datetime import date, datetime, timedelta

from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, SECOND
from rotina.model.schedule import Calendar, Days, Times
from rotina.schedules.clock_changes import instant_at, wall_time
from rotina.schedules.days import WORKWEEK, month_length, picked_days
from rotina.schedules.phrases.amounts import Amount
from rotina.schedules.phrases.clauses import Said
from rotina.schedules.phrases.dates import Dates
from rotina.schedules.wording import WEEKDAYS

_SECONDS_A_DAY = DAY // SECOND
_YEARS_TO_A_LEAP_DAY = 8


def moment(said: Said, zone: str, now: int, whole_day: int | None = None) -> int:
    """`whole_day` says which millisecond of a day is meant when the phrase gives no time."""
    if said.delay and not said.times:
        said.allow_only("a delay", "delay", "recurs")
        if (length := said.delay.length) is not None:
            return now + length
        wall = wall_time(now, zone)
        return instant_at(datetime.combine(_after(wall.date(), said.delay), wall.time()), zone)
    said.allow_only("a single time", "recurs", "delay", "days_ahead", "which", "weekdays", "dates", "times", "day_part")
    if len(said.times) > 1:
        raise InvalidError("a single run has one time. Add 'daily' to repeat it, or make two tasks.")
    if not said.times and (whole_day is None or said.day_part):
        raise InvalidError("it gives no time of day. Add one, such as 'at 9'.")
    days = _candidate_days(said, wall_time(now, zone).date())
    if whole_day is not None and not said.times:
        return instant_at(_midnight(days[0]) + timedelta(days=whole_day), zone) - whole_day
    time = _time(said)
    if said.days_ahead == 0 and time.days:
        days.insert(0, days[0] - timedelta(days=1))  # just after midnight, "tonight at 1" is within the hour
    instants = [instant_at(_midnight(day) + time, zone) for day in days]
    return next((instant for instant in instants if instant > now), instants[-1])


def days_picked(found: Dates) -> Days:
    if any(not 1 <= month <= 12 for month in found.months) or any(not 1 <= abs(day) <= 31 for day in found.month_days):
        raise InvalidError("there is no such date. Check the day and the month.")
    weekdays = WORKWEEK if found.nth_workdays else tuple(sorted(set(found.nth_weekdays)))
    return Days(found.months, found.month_days, weekdays, positions=tuple(sorted(set(found.nth_workdays))))


def _midnight(day: date) -> datetime:
    return datetime.fromordinal(day.toordinal())


def _time(said: Said) -> timedelta:
    time = said.times[0]
    seconds = time.of_day(said.day_part)
    names_a_day = said.clauses() & {"delay", "days_ahead", "weekdays", "dates"}
    at_night = "night" in (said.day_part, time.part)
    if time.hour == 24 and seconds >= _SECONDS_A_DAY and names_a_day and said.days_ahead != 0 and not at_night:
        raise InvalidError("midnight may be the start or the end of that day. Write 00:00 or 23:59.")
    return timedelta(seconds=seconds if names_a_day else seconds % _SECONDS_A_DAY)


def _candidate_days(said: Said, today: date) -> list[date]:
    """The days that the phrase may mean, nearest first: the first on which its time is still to come wins."""
    if said.delay:
        said.allow_only("a delay", "delay", "recurs", "times", "day_part")
        return [_after(today, said.delay)]
    if said.days_ahead is not None:
        said.allow_only("'today' or 'tomorrow'", "days_ahead", "recurs", "weekdays", "times", "day_part")
        days = [today + timedelta(days=said.days_ahead)]
    elif said.dates:
        days = _dated(said.dates, today)
    elif said.weekdays:
        ahead = (said.weekdays.numbers[0] - today.weekday()) % 7
        return [today + timedelta(days=days) for days in (ahead, ahead + 7) if days or said.which != "next"]
    else:
        return [today, today + timedelta(days=1)]
    if said.weekdays and (days[0].weekday(),) != said.weekdays.numbers:
        raise InvalidError(f"{days[0]} is a {WEEKDAYS[days[0].weekday()]}. Correct the date or the day of the week.")
    return days[:1] if said.weekdays or (said.dates and said.dates.months) else days


def _dated(found: Dates, today: date) -> list[date]:
    if found.nth_weekdays and not (found.months or found.monthly):
        raise InvalidError("it does not say of which month. Add 'of the month' to repeat it, or name the month.")
    first = today if found.year is None else date(found.year, 1, 1)
    last = date(found.year or min(today.year + _YEARS_TO_A_LEAP_DAY, date.max.year), 12, 31)
    picked = picked_days(Calendar((Times((0,), (0,)),), days_picked(found)), first, last)
    if days := [date.fromordinal(ordinal) for ordinal, _ in picked]:
        return days[:2]
    raise InvalidError("there is no such date, so it never occurs. Check the day and the month.")


def _after(day: date, delay: Amount) -> date:
    if (length := delay.length) is not None:
        if delay.unit not in ("day", "week"):
            raise InvalidError("a delay in hours or minutes does not go with a time of day. Keep one of them.")
        return day + timedelta(milliseconds=length)
    year, month = divmod(day.year * 12 + day.month - 1 + delay.count * (12 if delay.unit == "year" else 1), 12)
    if year > date.max.year:
        raise OverflowError
    return date(year, month + 1, min(day.day, month_length(year, month + 1)))
