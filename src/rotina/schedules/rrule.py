"""Recurrence rules, as RFC 5545 defines them."""

import re
from datetime import datetime, timedelta

from msgspec.structs import replace

from rotina.model.errors import InvalidError, did_you_mean
from rotina.model.schedule import Calendar, Days, Schedule, Stride, Times, Unit
from rotina.schedules.clock_changes import EARLIEST, instant_at, wall_time
from rotina.schedules.days import MINUTES_IN, times_at
from rotina.schedules.iso import checked_year
from rotina.schedules.occurrences import span
from rotina.schedules.wording import describe
from rotina.zones import zone_named

_UNITS: dict[str, Unit] = {
    "MINUTELY": "minute",
    "HOURLY": "hour",
    "DAILY": "day",
    "WEEKLY": "week",
    "MONTHLY": "month",
    "YEARLY": "year",
}
_WEEKDAYS = ("MO", "TU", "WE", "TH", "FR", "SA", "SU")
_RANGES = {
    "INTERVAL": (1, 1_000_000),
    "COUNT": (1, 1_000_000),
    "BYMONTH": (1, 12),
    "BYMONTHDAY": (-31, 31),
    "BYSETPOS": (-31, 31),
    "BYHOUR": (0, 23),
    "BYMINUTE": (0, 59),
}
_PARTS = ("FREQ", "UNTIL", "BYDAY", "BYSECOND", "WKST", *_RANGES)

_Parts = dict[str, str]


def read_rrule(text: str, zone: str, now: int) -> Schedule:
    parts, written_start, zone = _split(text, zone)
    start = written_start or wall_time(now, zone).replace(second=0, microsecond=0)
    if written_start is None and "BYHOUR" in parts and parts.get("FREQ") != "MINUTELY":
        # The RFC takes the minute from DTSTART. With none, BYHOUR=9 means 09:00, not this minute past nine.
        parts.setdefault("BYMINUTE", "0")
    rule = _calendar(parts, start, zone)
    count = rule.count
    if count and written_start is None:
        # This very minute may fit the rule. It is gone, so it must not use up one of the runs asked for.
        gone = span(Schedule(rule, zone, now, ""), EARLIEST, now).count - 1
        rule = replace(rule, count=count + gone)
        parts["COUNT"] = str(rule.count)
    if not (rule.stride or count) and instant_at(start, zone) <= now:
        rule = replace(rule, start=None)
    rule = replace(rule, source=f"DTSTART:{start:%Y%m%dT%H%M%S} RRULE:" + ";".join(map("=".join, parts.items())))
    words = describe(rule, zone) + (f", {count} time{'s' * (count > 1)}" if count else "")
    return Schedule(rule, zone, now, words)


def _split(text: str, zone: str) -> tuple[_Parts, datetime | None, str]:
    """The rule's parts, and the start and zone from its DTSTART."""
    start = None
    line = re.search(r'DTSTART((?:;[A-Z]+=(?:"[^"]*"|[^:;]*))*)[:=](\w*)(?:\\n)?', text, re.IGNORECASE)
    if line:
        text = f"{text[: line.start()]};{text[line.end() :]}"
        start = _stamp("DTSTART", line[2].upper())
        for parameter in line[1].split(";")[1:]:
            name, _, value = parameter.partition("=")
            if name.upper() == "TZID":
                zone = zone_named(value.strip('"'))
            elif name.upper() != "VALUE":
                raise InvalidError(f"DTSTART takes TZID and VALUE, not {name!r}. Remove it.")
        zone = "UTC" if line[2].upper().endswith("Z") else zone
    parts: _Parts = {}
    for part in re.sub(" ?([,=]) ?", r"\1", text.upper()).replace("RRULE:", ";").replace(";", " ").split():
        name, _, value = part.partition("=")
        if name not in _PARTS:
            name = name.partition(":")[0]
            raise InvalidError(f"{name!r} is not supported.{did_you_mean(name, _PARTS)} Use {', '.join(_PARTS)}.")
        if name in parts:
            raise InvalidError(f"{name} is given twice. Give it once, with commas between its values.")
        parts[name] = value
    return parts, start, zone


def _calendar(parts: _Parts, start: datetime, zone: str) -> Calendar:
    unit = _UNITS.get(parts.get("FREQ", ""))
    if unit is None:
        raise InvalidError(f"FREQ must be one of {', '.join(_UNITS)}. For seconds, write 'every 30s'.")
    if parts.get("BYSECOND", str(start.second)) not in ("0", "00"):
        raise InvalidError("a rule runs on whole minutes. Give BYSECOND=0, or write 'every 30s'.")
    if "COUNT" in parts and "UNTIL" in parts:
        raise InvalidError("COUNT and UNTIL cannot go together. Keep one.")
    every = _number(parts, "INTERVAL") or 1
    times = times_at(
        _numbers(parts, "BYHOUR") or (range(24) if unit in MINUTES_IN else [start.hour]),
        _numbers(parts, "BYMINUTE") or (range(60) if unit == "minute" else [start.minute]),
    )
    return Calendar(
        times=(times,),
        days=_days(parts, unit, start, times),
        steady=_is_steady(unit, every, times),
        stride=Stride(every, unit, _weekday(parts.get("WKST", "MO"), "WKST")[0]) if every > 1 else None,
        start=start,
        count=_number(parts, "COUNT"),
        end=_until(parts["UNTIL"], zone) if "UNTIL" in parts else None,
    )


def _is_steady(unit: Unit, every: int, times: Times) -> bool:
    if unit not in MINUTES_IN:
        return not times.hours
    return every * MINUTES_IN[unit] <= 60 and not len(times.hours) == len(times.minutes) == 1


def _days(parts: _Parts, unit: Unit, start: datetime, times: Times) -> Days:
    months, month_days = _numbers(parts, "BYMONTH"), _numbers(parts, "BYMONTHDAY")
    named = parts["BYDAY"].split(",") if "BYDAY" in parts else []
    weekdays = tuple(sorted({_weekday(name, "BYDAY") for name in named}))
    places = {place for _, place in weekdays}
    if any(places) and unit not in ("month", "year"):
        raise InvalidError("a numbered BYDAY, such as 2TU, needs FREQ=MONTHLY or FREQ=YEARLY. Change either.")
    if any(places) and unit == "year" and not months:
        months = _month_holding(places)
    if not weekdays and not month_days:
        weekdays = ((start.weekday(), 0),) if unit == "week" else ()
        month_days = (start.day,) if unit in ("month", "year") else ()
        months = months or ((start.month,) if unit == "year" else ())
    positions = _numbers(parts, "BYSETPOS")
    within_a_month = unit == "month" or (unit == "year" and len(months) == 1)
    if positions and not (within_a_month and len(times.hours) == len(times.minutes) == 1):
        raise InvalidError("BYSETPOS is supported within a month, at one time of day. Use FREQ=MONTHLY.")
    every_day = weekdays == tuple((weekday, 0) for weekday in range(7)) and not positions
    return Days(months, month_days, () if every_day else weekdays, positions=positions)


def _month_holding(places_in_year: set[int]) -> tuple[int]:
    if places_in_year <= {1, 2, 3, 4}:
        return (1,)
    if places_in_year <= {-1, -2, -3, -4}:
        return (12,)
    raise InvalidError("a BYDAY numbered through the whole year is not supported. Add BYMONTH.")


def _weekday(text: str, part: str) -> tuple[int, int]:
    place, name = text[:-2], text[-2:]
    if name not in _WEEKDAYS or not re.fullmatch("([+-]?0?[1-5])?", place):
        raise InvalidError(f"{part} cannot be {text!r}. Use {', '.join(_WEEKDAYS)}, or a form like 2TU or -1FR.")
    return _WEEKDAYS.index(name), int(place or 0)


def _numbers(parts: _Parts, name: str) -> tuple[int, ...]:
    low, high = _RANGES[name]
    values = parts[name].split(",") if name in parts else []
    for value in values:
        if not re.fullmatch("[+-]?[0-9]{1,9}", value) or not low <= int(value) <= high or (low and not int(value)):
            fault = "never occurs" if value == "0" else "is not valid"
            raise InvalidError(
                f"{f'{name}={value}'!r} {fault}. Give a number from {low} to {high}{', not 0' * (low < 0)}."
            )
    return tuple(sorted(set(map(int, values))))


def _number(parts: _Parts, name: str) -> int | None:
    numbers = _numbers(parts, name)
    if len(numbers) > 1:
        raise InvalidError(f"{name} takes one number. Remove the others.")
    return numbers[0] if numbers else None


def _stamp(name: str, value: str) -> datetime:
    try:
        if re.fullmatch(r"\d{8}(T\d{6}Z?)?", value):
            stamp = datetime.fromisoformat(value.removesuffix("Z"))
            if name == "DTSTART":
                checked_year(stamp.year)
            return stamp
    except ValueError:
        pass
    raise InvalidError(f"{name} cannot be {value!r}. Write a real date, as 20270301 or 20270301T090000.")


def _until(value: str, zone: str) -> int | None:
    stamp = _stamp("UNTIL", value)
    if stamp.year == datetime.max.year:  # noqa: DTZ901
        return None  # how some programs write "for ever"
    if "T" not in value:
        return instant_at(stamp + timedelta(days=1), zone) - 1
    return instant_at(stamp, "UTC" if value.endswith("Z") else zone)
