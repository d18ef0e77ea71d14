"""From the wall clock to instants, with the times that a clock change removes or repeats."""

from bisect import bisect_left
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

from rotina.model.instants import DAY, SECOND, to_datetime

# A day short of what `datetime` holds at each end, so that any zone's offset fits.
EARLIEST = -62_135_424_000_000
LATEST = 253_402_041_600_000

# Instants in order, each given as the base plus one of the times.
Block = tuple[int, tuple[int, ...]]

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
_MILLISECOND = timedelta(milliseconds=1)
_LAST_SECOND = timedelta(days=1, seconds=-1)


def wall_time(instant: int, zone: str) -> datetime:
    return to_datetime(min(max(instant, EARLIEST), LATEST), ZoneInfo(zone)).replace(tzinfo=None, fold=0)


def instant_at(wall: datetime, zone: str) -> int:
    """A removed time means the end of the gap, and a repeated one its first time."""
    time = (wall - datetime.fromordinal(wall.toordinal())) // _MILLISECOND
    return next(base + times[0] for base, times in blocks_of_day(wall.toordinal(), (time,), zone) if times)


def blocks_of_day(ordinal: int, times: tuple[int, ...], zone: str, steady: bool = False) -> list[Block]:
    old_base, change, new_base = _layout(ordinal, zone)
    if old_base == new_base:
        return [(old_base, times)]
    stop = bisect_left(times, change - old_base)
    resume = bisect_left(times, change - new_base)
    blocks = [(old_base, times[:stop])]
    removed = resume - stop
    if removed > 0 and (not steady or removed == len(times)):
        blocks.append((change, (0,)))
    return [*blocks, (new_base, times[resume if steady else max(stop, resume) :])]


@lru_cache(maxsize=16384)
def _layout(ordinal: int, zone: str) -> tuple[int, int, int]:
    """The day's midnight by the offset it opens with, when that changes, and midnight by the new offset."""
    place = ZoneInfo(zone)
    opening = datetime.fromordinal(ordinal).replace(tzinfo=place)
    old, new = _offset(opening), _offset((opening + _LAST_SECOND).replace(fold=1))
    midnight = (ordinal - _EPOCH_ORDINAL) * DAY
    if old == new:
        return midnight - old, 0, midnight - old
    seconds = range(midnight - max(old, new), midnight + DAY - min(old, new) + SECOND, SECOND)
    changed = bisect_left(seconds, True, key=lambda instant: _offset(to_datetime(instant, place)) != old)
    return midnight - old, seconds.start + changed * SECOND, midnight - new


def _offset(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // _MILLISECOND
