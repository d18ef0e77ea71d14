"""Instants are integer milliseconds since the epoch, in UTC, until the moment they are shown."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, tzinfo

Clock = Callable[[], int]

SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


def to_datetime(instant: int, zone: tzinfo | None = None) -> datetime:
    """The instant in `zone`, or in the computer's own."""
    return (_EPOCH + instant * _MILLISECOND).astimezone(zone)


def to_instant(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def iso(instant: int, zone: tzinfo | None = None) -> str:
    return to_datetime(instant, zone).isoformat(timespec="milliseconds")


def day_of(instant: int, zone: tzinfo | None = None) -> str:
    """The calendar day, by which spending is counted."""
    return to_datetime(instant, zone).date().isoformat()


def spoken(instant: int, zone: tzinfo | None = None) -> str:
    """For a sentence: `Mon 2027-01-04 09:00 -03`."""
    moment = to_datetime(instant, zone)
    return moment.strftime("%a %Y-%m-%d %H:%M:%S %Z" if moment.second else "%a %Y-%m-%d %H:%M %Z")
