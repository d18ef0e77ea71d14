"""When a schedule occurs. Preview, scheduler and watchdog all ask here."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from msgspec import Struct

from rotina.model.instants import DAY, HOUR
from rotina.model.schedule import Calendar, Interval, Once, Schedule
from rotina.schedules.clock_changes import EARLIEST, LATEST, blocks_of_day, instant_at, wall_time
from rotina.schedules.days import picked_days

# The search gives up here. The rarest real rule, a 29 February on one weekday, can take 40 years.
HORIZON_YEARS = 100
HORIZON = HORIZON_YEARS * 366 * DAY
_DAYS_SAMPLED = 400

# Occurrences in order, counted without being listed: a base, times after it, and which of those to use.
_Stretch = tuple[int, Sequence[int], range]


class Span(Struct, frozen=True):
    count: int
    last: int
    before_last: int | None


def next_after(schedule: Schedule, after: int) -> int | None:
    """The first occurrence strictly later than `after`, or None if there is no more."""
    for base, times, used in _stretches(schedule, after, _horizon(schedule, after)):
        return base + times[used[0]]
    return None


def upcoming(schedule: Schedule, after: int, count: int) -> list[int]:
    found: list[int] = []
    while len(found) < count and (instant := next_after(schedule, after)) is not None:
        found.append(after := instant)
    return found


def span(schedule: Schedule, first: int, until: int, most: int | None = None) -> Span:
    """The first `most` occurrences from `first` to `until`. `first` is one, whatever the rule says now."""
    count, last, before_last = 1, first, None
    stretches = _stretches(schedule, first, min(until, LATEST))
    for base, times, used in _capped(stretches, None if most is None else most - 1):
        count += len(used)
        before_last = base + times[used[-2]] if len(used) > 1 else last
        last = base + times[used[-1]]
    return Span(count, last, before_last)


def shortest_gap(schedule: Schedule) -> int | None:
    """The least time between two occurrences, clock changes aside. None if there is only one."""
    rule = schedule.rule
    if isinstance(rule, Interval):
        return rule.every
    following = upcoming(schedule, schedule.anchor, 2)
    if isinstance(rule, Once) or len(following) < 2:
        return None
    first, last = (wall_time(instant, schedule.zone).date() for instant in (following[0], following[1] + HORIZON))
    days = list(islice(picked_days(rule, first, last), _DAYS_SAMPLED))
    within = [b - a for times in {times for _, times in days} for a, b in pairwise(times)]
    across = [(b - a) * DAY + later[0] - earlier[-1] for (a, earlier), (b, later) in pairwise(days)]
    return min(within + across, default=following[1] - following[0])


def is_more_often_than_hourly(schedule: Schedule) -> bool:
    rule = schedule.rule
    if isinstance(rule, Calendar) and len({at for times in rule.times for at in times.minutes or range(60)}) == 1:
        return False  # the usual case, and it needs no walk through the calendar
    return (shortest_gap(schedule) or HOUR) < HOUR


def _horizon(schedule: Schedule, after: int) -> int:
    rule = schedule.rule
    if not isinstance(rule, Calendar):
        return LATEST
    return min(max(after, _opening(rule, schedule.zone)) + HORIZON, LATEST)


def _stretches(schedule: Schedule, after: int, until: int) -> Iterator[_Stretch]:
    """Every occurrence later than `after`, up to and including `until`. No stretch is empty."""
    match schedule.rule:
        case Once(at):
            if after < at <= until:
                yield at, (0,), range(1)
        case Interval(every):
            passed = max(after - schedule.anchor, 0) // every
            if times := range((passed + 1) * every, until - schedule.anchor + 1, every):
                yield schedule.anchor, times, range(len(times))
        case Calendar() as rule:
            yield from _capped(_on_calendar(rule, schedule.zone, after, until), _left(rule, schedule.zone, after))


def _left(rule: Calendar, zone: str, after: int) -> int | None:
    if rule.count is None:
        return None
    spent = _capped(_on_calendar(rule, zone, EARLIEST, after), rule.count)
    return rule.count - sum(len(used) for _, _, used in spent)


def _capped(stretches: Iterator[_Stretch], most: int | None) -> Iterator[_Stretch]:
    if most is None:
        yield from stretches
        return
    while most > 0 and (stretch := next(stretches, None)):
        base, times, used = stretch
        yield base, times, used[:most]
        most -= len(used)


def _opening(rule: Calendar, zone: str) -> int:
    return EARLIEST if rule.start is None else instant_at(rule.start, zone)


def _on_calendar(rule: Calendar, zone: str, after: int, until: int) -> Iterator[_Stretch]:
    after = max(after, _opening(rule, zone) - 1)
    until = until if rule.end is None else min(until, rule.end)
    # A gap that ends at midnight moves times into the next day, so the day is that of `after` itself.
    for ordinal, times_of_day in picked_days(rule, wall_time(after, zone).date(), wall_time(until, zone).date()):
        for base, times in blocks_of_day(ordinal, times_of_day, zone, rule.steady):
            if used := range(bisect_right(times, after - base), bisect_right(times, until - base)):
                yield base, times, used
                after = base + times[used[-1]]
