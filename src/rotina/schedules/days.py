"""Which days a calendar picks, and which times on each. All on the wall clock: no zone is involved."""

from collections.abc import Iterable, Iterator
from datetime import date, datetime
from functools import lru_cache

from rotina.model.instants import MINUTE
from rotina.model.schedule import Calendar, Days, Stride, Times

MINUTES_A_DAY = 24 * 60
MINUTES_IN = {"minute": 1, "hour": 60}
WORKWEEK = tuple((weekday, 0) for weekday in range(5))
WEEKEND = ((5, 0), (6, 0))


def picked_days(rule: Calendar, first: date, last: date) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Each day from `first` to `last` with an occurrence: its ordinal, and its times in ms after midnight."""
    all_times = times_of_day(rule.times)
    stride, start = rule.stride, rule.start
    lowest, highest = first.toordinal(), last.toordinal()
    for index in range(_month_index(first), _month_index(last) + 1):
        year, month = index // 12, index % 12 + 1
        if rule.days.months and month not in rule.days.months:
            continue
        opening = date(year, month, 1)
        eve = opening.toordinal() - 1
        for day in _days_of_month(rule.days, opening.weekday(), month_length(year, month)):
            ordinal = eve + day
            if not lowest <= ordinal <= highest:
                continue
            if stride is None or start is None:
                yield ordinal, all_times
            elif stride.unit in MINUTES_IN:
                if times := _times_in_stride(rule.times, stride, _phase(stride, start, ordinal)):
                    yield ordinal, times
            elif _units_since(start, stride, ordinal, index) % stride.every == 0:
                yield ordinal, all_times


def month_length(year: int, month: int) -> int:
    return 31 if month == 12 else (date(year, month + 1, 1) - date(year, month, 1)).days


@lru_cache(maxsize=1024)
def times_of_day(groups: tuple[Times, ...]) -> tuple[int, ...]:
    return tuple(
        sorted(
            (hour * 60 + minute) * MINUTE
            for group in groups
            for hour in group.hours or range(24)
            for minute in group.minutes or range(60)
        )
    )


def times_at(hours: Iterable[int], minutes: Iterable[int]) -> Times:
    hours, minutes = tuple(sorted(set(hours))), tuple(sorted(set(minutes)))
    return Times(hours if len(hours) < 24 else (), minutes if len(minutes) < 60 else ())


def grouped(minutes_of_day: Iterable[int]) -> tuple[Times, ...]:
    """The compact form of these times: hours that have the same minutes share a group."""
    minutes_by_hour: dict[int, list[int]] = {}
    for time in sorted(set(minutes_of_day)):
        minutes_by_hour.setdefault(time // 60, []).append(time % 60)
    hours_by_minutes: dict[tuple[int, ...], list[int]] = {}
    for hour, minutes in minutes_by_hour.items():
        hours_by_minutes.setdefault(tuple(minutes), []).append(hour)
    return tuple(times_at(hours, minutes) for minutes, hours in hours_by_minutes.items())


@lru_cache(maxsize=4096)
def _days_of_month(days: Days, opening_weekday: int, length: int) -> tuple[int, ...]:
    numbered = {length + 1 + day if day < 0 else min(day, length) if days.clamp else day for day in days.month_days}

    def passes(day: int) -> bool:
        weekday = (opening_weekday + day - 1) % 7
        places = (0, (day + 6) // 7, -((length - day) // 7 + 1))
        by_number = not numbered or day in numbered
        by_weekday = not days.weekdays or any((weekday, place) in days.weekdays for place in places)
        return by_number or by_weekday if days.either else by_number and by_weekday

    passing = [day for day in range(1, length + 1) if passes(day)]
    return tuple(
        day
        for index, day in enumerate(passing)
        if not days.positions or index + 1 in days.positions or index - len(passing) in days.positions
    )


def _month_index(day: date) -> int:
    return day.year * 12 + day.month - 1


def _units_since(start: date, stride: Stride, ordinal: int, month_index: int) -> int:
    match stride.unit:
        case "year":
            return month_index // 12 - start.year
        case "month":
            return month_index - _month_index(start)
        case "week":
            return (ordinal - start.toordinal() + (start.weekday() - stride.week_start) % 7) // 7
        case _:
            return ordinal - start.toordinal()


def _phase(stride: Stride, start: datetime, ordinal: int) -> int:
    """How many minutes or hours after this day's midnight the stride first lands."""
    minutes = (start.toordinal() - ordinal) * MINUTES_A_DAY + start.hour * 60 + start.minute
    return minutes // MINUTES_IN[stride.unit] % stride.every


@lru_cache(maxsize=4096)
def _times_in_stride(groups: tuple[Times, ...], stride: Stride, phase: int) -> tuple[int, ...]:
    size = MINUTES_IN[stride.unit]
    return tuple(
        minute * MINUTE
        for landing in range(phase * size, MINUTES_A_DAY, stride.every * size)
        for minute in range(landing, landing + size)
        if any(_holds(group, minute) for group in groups)
    )


def _holds(group: Times, minute_of_day: int) -> bool:
    hour, minute = divmod(minute_of_day, 60)
    return (not group.hours or hour in group.hours) and (not group.minutes or minute in group.minutes)
