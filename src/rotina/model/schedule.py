"""When a task runs. These records stay in the ledger for ever: add fields with defaults, change none."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

Unit = Literal["minute", "hour", "day", "week", "month", "year"]


class Once(Struct, frozen=True, tag="once", tag_field="kind"):
    at: int


class Interval(Struct, frozen=True, tag="interval", tag_field="kind"):
    """Elapsed milliseconds, counted from the schedule's anchor."""

    every: int


class Times(Struct, frozen=True, omit_defaults=True):
    """Each of these minutes in each of these hours. Empty means all."""

    hours: tuple[int, ...] = ()
    minutes: tuple[int, ...] = ()


class Days(Struct, frozen=True, omit_defaults=True):
    """The days that pass every test given. Monday is 0, and negative numbers count from the month's end."""

    months: tuple[int, ...] = ()
    month_days: tuple[int, ...] = ()
    weekdays: tuple[tuple[int, int], ...] = ()  # (weekday, which one of the month, or 0 for all)
    either: bool = False  # as in cron, passing `month_days` or `weekdays` is enough
    clamp: bool = False  # a day that a short month lacks means its last day
    positions: tuple[int, ...] = ()  # of the month's days that pass, only these: 1 is the first


class Stride(Struct, frozen=True, omit_defaults=True):
    """Only every nth unit of the wall clock, counted from the one that holds the calendar's start."""

    every: int
    unit: Unit
    week_start: int = 0


class Calendar(Struct, frozen=True, omit_defaults=True, tag="calendar", tag_field="kind"):
    """Times on the wall clock. Phrases, cron lines and RRULEs all come down to this."""

    times: tuple[Times, ...]
    days: Days = Days()
    steady: bool = False  # hourly or finer, so it keeps its pace through a clock change
    stride: Stride | None = None
    start: datetime | None = None  # on the wall clock, with no zone
    count: int | None = None  # occurrences from `start`
    end: int | None = None
    source: str = ""  # the cron line or RRULE, if it was one


Rule = Once | Interval | Calendar


class Schedule(Struct, frozen=True):
    rule: Rule
    zone: str
    anchor: int
    words: str

    @property
    def is_once(self) -> bool:
        return isinstance(self.rule, Once)
