"""A rule in English. Whatever was made from a phrase is worded so that it reads back as the same rule."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import groupby, pairwise

from rotina.model.instants import DAY, HOUR, MINUTE, SECOND
from rotina.model.schedule import Calendar, Days, Interval, Once, Rule, Stride, Times
from rotina.schedules.clock_changes import wall_time
from rotina.schedules.days import MINUTES_A_DAY, MINUTES_IN, WEEKEND, WORKWEEK, times_of_day

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)
_PLACES = ("first", "second", "third", "fourth", "fifth")
_FEWEST_IN_A_RHYTHM = 4


def describe(rule: Rule, zone: str) -> str:
    match rule:
        case Once(at):
            wall = wall_time(at, zone)
            return f"once on {WEEKDAYS[wall.weekday()]} {_moment(wall)}"
        case Interval(every):
            return _every(every)
        case Calendar():
            end = "" if rule.end is None else f", until {_moment(wall_time(rule.end, zone))}"
            return calendar_phrase(rule) + end + _short_months(rule.days)


def calendar_phrase(rule: Calendar) -> str:
    days = _days(rule)
    pace = _pace(rule, every_day=not days)
    if pace is None:
        phrase = f"{days or 'daily'} at {_clock_times(rule.times)}"
    elif not days:
        phrase = pace
    elif days.startswith(("every", "monthly", "yearly", "daily", "on ")):
        phrase = f"{days}, {pace}"
    else:
        phrase = f"{pace} on {days}"
    return phrase if rule.start is None else phrase + starting(rule.start)


def starting(wall: datetime) -> str:
    return f", starting {_moment(wall).removesuffix(' at 00:00')}"


def _every(length: int) -> str:
    parts = []
    for unit, size in (("day", DAY), ("hour", HOUR), ("minute", MINUTE), ("second", SECOND)):
        # A bare "every day" would be a calendar rule that lacks its time.
        if length >= size and not (unit == "day" and length < 2 * DAY):
            count, length = divmod(length, size)
            parts.append(f"{count} {unit}{'s' * (count > 1)}")
    return f"every {parts[0].removeprefix('1 ') if len(parts) == 1 else ' '.join(parts)}"


def _moment(wall: datetime) -> str:
    return f"{wall.date()} at {wall.time().isoformat('seconds' if wall.second else 'minutes')}"


def _clock(minute_of_day: int) -> str:
    return f"{minute_of_day // 60:02}:{minute_of_day % 60:02}"


def _listed(items: Iterable[str], conjunction: str = "and") -> str:
    *others, last = items
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def _minutes_of_day(times: tuple[Times, ...]) -> list[int]:
    return [time // MINUTE for time in times_of_day(times)]


def _clock_times(times: tuple[Times, ...]) -> str:
    return _listed(map(_clock, _minutes_of_day(times)))


def _marks(minutes: Iterable[int]) -> str:
    return _listed(f":{minute:02}" for minute in minutes)


def _hours(hours: Sequence[int]) -> str:
    """`from 09:00 to 11:59 and from 14:00 to 14:59`."""
    runs = [[hour for _, hour in run] for _, run in groupby(enumerate(hours), lambda at: at[1] - at[0])]
    return _listed(f"from {run[0]:02}:00 to {run[-1]:02}:59" for run in runs)


def _pace(rule: Calendar, every_day: bool) -> str | None:
    """The times of day as a rhythm, or None if they read better as a list."""
    group = rule.times[0]
    if rule.stride and rule.stride.unit in MINUTES_IN:
        return _strided_pace(rule.stride, group)
    times = _minutes_of_day(rule.times)
    if len(times) < (2 if rule.steady else _FEWEST_IN_A_RHYTHM):
        return None
    steps = [later - earlier for earlier, later in pairwise([*times, times[0] + MINUTES_A_DAY])]
    step = min(set(steps), key=lambda step: (-steps.count(step), step))
    marks = sorted({time % 60 for time in times})
    if len(set(steps)) == 1 and step != 60 and times[0] == 0:
        return _every(step * MINUTE) + " on the clock" * every_day  # or it would read as elapsed time
    if not group.hours:
        return f"hourly at {_marks(marks)}"
    if step <= 60 and not (rule.steady or rule.source):
        return None  # read back as a rhythm, these times would run twice in a repeated hour
    if window := _window(times, [step] * len(times), steps, every_day):
        return f"{_every(step * MINUTE)} {window}"
    to_next_mark = [min((mark - time - 1) % 60 + 1 for mark in marks) for time in times]
    if (rule.steady or rule.source) and (window := _window(times, to_next_mark, steps, every_day)):
        return f"hourly at {_marks(marks)} {window}"
    if rule.source and len(times) > 2 * _FEWEST_IN_A_RHYTHM:
        return f"{f'hourly at {_marks(marks)}' if group.minutes else 'every minute'} {_hours(group.hours)}"
    return None


def _window(times: list[int], expected: list[int], steps: list[int], overnight: bool) -> str | None:
    """Where the times begin and end, if they take the expected steps everywhere else."""
    final = len(times) - 1
    last, *more = [index for index, step in enumerate(steps) if step != expected[index]] or [final]
    if more or (last != final and not overnight):
        return None
    return f"from {_clock(times[(last + 1) % len(times)])} to {_clock(times[last])}"


def _strided_pace(stride: Stride, group: Times) -> str:
    marks = f" at {_marks(group.minutes)}" if group.minutes else ""
    hours = f" {_hours(group.hours)}" if group.hours else ""
    return f"every {stride.every} {stride.unit}s{marks}{hours}"


def _days(rule: Calendar) -> str:
    """Empty for every day."""
    days, stride = rule.days, rule.stride
    every = f"every {stride.every} {stride.unit}s" if stride and stride.unit not in MINUTES_IN else ""
    months = _listed(MONTHS[month - 1] for month in days.months) if days.months else ""
    within = f" in {months}" if months else ""
    if days.either:
        return f"on {_numbered(days.month_days)} of the month and on {_weekdays(days.weekdays)}{within}"
    if days.month_days or days.positions or any(place for _, place in days.weekdays):
        if len(days.months) == len(days.month_days) == 1 and days.month_days[0] > 0 and not days.weekdays:
            return f"{every or 'yearly'} on {months} {days.month_days[0]}"
        of_months = f" of {months}" if months else ""
        return f"{every or ('yearly' if months else 'monthly')} on {_days_of_month(days)}{of_months}"
    if days.weekdays:
        return f"{every and f'{every} on '}{_weekdays(days.weekdays)}{within}"
    return f"{every or 'daily'}{within}" if every or months else ""


def _days_of_month(days: Days) -> str:
    weekdays = _weekdays(days.weekdays) if days.weekdays else ""
    numbered = _numbered(days.month_days) if days.month_days else ""
    picked = f"{numbered} when that falls on {weekdays}" if numbered and weekdays else numbered or weekdays
    if not days.positions:
        return picked
    places = _listed(map(_place, days.positions))
    return f"the {places} weekday" if picked == "weekdays" else f"the {places} of {picked}"


def _weekdays(weekdays: tuple[tuple[int, int], ...]) -> str:
    if weekdays in (WORKWEEK, WEEKEND):
        return "weekdays" if weekdays == WORKWEEK else "weekends"
    first, last = weekdays[0][0], weekdays[-1][0]
    if last - first > 2 and weekdays == tuple((weekday, 0) for weekday in range(first, last + 1)):
        return f"{WEEKDAYS[first]} to {WEEKDAYS[last]}"
    return _listed(
        f"the {_place(place)} {WEEKDAYS[weekday]}" if place else f"{WEEKDAYS[weekday]}s" for weekday, place in weekdays
    )


def _numbered(month_days: tuple[int, ...]) -> str:
    if len(month_days) > 2 and month_days[0] > 0 and month_days[-1] - month_days[0] == len(month_days) - 1:
        return f"the {_ordinal(month_days[0])} to {_ordinal(month_days[-1])}"
    in_order = sorted(month_days, key=lambda day: (day < 0, day))
    return "the " + _listed(_ordinal(day) if day > 0 else f"{_place(day)} day" for day in in_order)


def _place(place: int) -> str:
    if place < 0:
        return "last" if place == -1 else f"{_place(-place)} to last"
    return _PLACES[place - 1] if place <= len(_PLACES) else _ordinal(place)


def _ordinal(number: int) -> str:
    return f"{number}{'th' if 11 <= number <= 13 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _short_months(days: Days) -> str:
    lengths = [28 if month == 2 else 30 if month in (4, 6, 9, 11) else 31 for month in days.months or (2,)]
    if max(days.month_days, default=0) <= min(lengths) or days.weekdays:
        return ""
    return " (the last day in a shorter month)" if days.clamp else " (not in a month that lacks the day)"
