"""Cron lines, as Debian's cron reads them. cronsim reads each field."""

import re

from cronsim.cronsim import CronSim, CronSimError, Field

from rotina.model.errors import InvalidError, did_you_mean
from rotina.model.schedule import Calendar, Days
from rotina.schedules.days import WORKWEEK, times_at
from rotina.schedules.wording import MONTHS, WEEKDAYS

_NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FIELDS = {
    Field.MINUTE: ("minute", "0 to 59"),
    Field.HOUR: ("hour", "0 to 23"),
    Field.DAY: ("day-of-month", "1 to 31, L or LW"),
    Field.MONTH: ("month", "1 to 12 or jan to dec"),
    Field.DOW: ("day-of-week", "0 to 7, sun to sat, 5L or 1#2"),
}


def read_cron(text: str) -> Calendar:
    minute, hour, day, month, weekday = _five_fields(text)
    times = times_at(_numbers(Field.HOUR, hour), _numbers(Field.MINUTE, minute))
    return Calendar(
        times=(times,),
        days=_days(day, month, weekday),
        steady=(minute.startswith("*") and len(times.minutes) != 1) or not times.hours,
        source=text,
    )


def _five_fields(text: str) -> list[str]:
    if text.lower() == "@reboot":
        raise InvalidError("it is an event, not a time. Use --on start.")
    if text.startswith("@") and text.lower() not in _NICKNAMES:
        raise InvalidError(f"cron has no such name.{did_you_mean(text, _NICKNAMES)} Use {', '.join(_NICKNAMES)}.")
    fields = _NICKNAMES.get(text.lower(), text).split()
    if len(fields) != 5:
        advice = "Leave out any seconds, year or command" if len(fields) > 5 else "Give them all, in quotes"
        raise InvalidError(
            f"cron has five fields (minute, hour, day of month, month, day of week), not {len(fields)}. {advice}."
        )
    return fields


def _days(day: str, month: str, weekday: str) -> Days:
    months = _numbers(Field.MONTH, month)
    month_days = _numbers(Field.DAY, day)
    weekdays = {_weekday(item) for item in _values(Field.DOW, weekday)}
    any_day = month_days >= set(range(1, 32))
    any_weekday = weekdays >= {(number, 0) for number in range(7)}
    # Debian's cron asks only whether a field begins with a star, so */2 counts as one.
    either = not day.startswith(("*", "?")) and not weekday.startswith(("*", "?"))
    in_months = tuple(sorted(months)) if len(months) < 12 else ()
    if either and (any_day or any_weekday):
        return Days(in_months)
    if CronSim.LAST_WEEKDAY in month_days:
        if len(month_days) > 1 or not any_weekday:
            raise InvalidError("LW cannot be combined with other days. Use it alone, with * as the day of week.")
        return Days(in_months, weekdays=WORKWEEK, positions=(-1,))
    return Days(
        in_months,
        () if any_day else tuple(sorted(map(_from_end, month_days))),
        () if any_weekday else tuple(sorted(weekdays)),
        either,
    )


def _from_end(number: int) -> int:
    return -1 if number == CronSim.LAST else number


def _weekday(item: int | tuple[int, int]) -> tuple[int, int]:
    number, place = item if isinstance(item, tuple) else (item, 0)
    return (number - 1) % 7, _from_end(place)


def _numbers(field: Field, text: str) -> set[int]:
    return {value for value in _values(field, text) if isinstance(value, int)}


def _values(field: Field, text: str) -> set[int | tuple[int, int]]:
    plain = "*" if text == "?" and field in (Field.DAY, Field.DOW) else text.upper()
    for full in (*MONTHS, *WEEKDAYS):
        plain = plain.replace(full.upper(), full[:3].upper())
    if field == Field.DOW:
        plain = re.sub(r"(?<!SUN)(?<!0)-SUN", "-7", plain)
    try:
        return field.parse(plain)
    except (CronSimError, ValueError):
        name, allowed = _FIELDS[field]
        raise InvalidError(
            f"{text!r} is not a valid {name} field. Use {allowed}, a list, a rising range or a step such as */5."
        ) from None
