"""A consumer as its origin sees it: only through the files of their exchange."""

import functools
import os
from collections.abc import Callable, Iterator
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from rotina import schedules
from rotina.execution.exchanges import open_exchange
from rotina.handoff import evidence
from rotina.handoff.contract import Poll, PollResult, fold
from rotina.handoff.documents import instant_of, words
from rotina.handoff.exchange import Exchange, explained
from rotina.handoff.queue import survey
from rotina.handoff.trail import describe
from rotina.ledger.database import Database
from rotina.model.errors import RotinaError
from rotina.model.instants import DAY, HOUR, spoken, to_instant
from rotina.model.records import moment
from rotina.model.schedule import Interval, Schedule
from rotina.model.text import digest, shorten, storable
from rotina.oversight.records import Alarm
from rotina.oversight.watchdog.overdue import Overdue

# How far back a consumer that has never left a scheduled receipt is held to its schedule.
LOOK_BACK = 7 * DAY


class Watched(Struct, frozen=True):
    folder: str
    consumer: str | None  # None is any
    schedule: Schedule | None  # the consumer's, if the origin knows it


def in_exchange(db: Database, watched: Watched, now: int, deadline: int) -> list[Overdue]:
    exchange = open_exchange(db, watched.folder)
    try:
        with explained(exchange):
            found = list(_untouched_requests(exchange, watched, now, now - deadline))
            if watched.schedule:
                found += _missing_receipts(exchange, watched, watched.schedule, now, now - deadline)
            return found
    except RotinaError as error:
        alarm = Alarm(kind="exchange", text=f"The watchdog cannot see the consumer's receipts. {error}")
        return [Overdue(alarm, f"exchange:{digest(watched.folder)}", now - now % DAY)]


def _untouched_requests(exchange: Exchange, watched: Watched, now: int, cutoff: int) -> Iterator[Overdue]:
    """Those that wait for a first try, or for another after one that failed."""
    last_poll = functools.cache(lambda recipient: _last_poll(exchange, recipient, now, lambda _: True))
    for request_id in survey(exchange).open:
        handoff = describe(exchange, request_id)
        recipient = handoff.recipient or ""
        is_waiting = handoff.condition in ("requested", "failed") and not handoff.needs_attention
        if not is_waiting or fold(watched.consumer or recipient) != fold(recipient):
            continue
        moves = [to_instant(mark.at) for mark in handoff.trail if mark.at and mark.revision == handoff.revision]
        since = max(moves) if moves else int(os.path.getmtime(f"{watched.folder}/{handoff.folder}") * 1000)
        if since <= cutoff:
            text = (
                f"Request {handoff.id} in {exchange} has waited for {_quoted(recipient)} since {spoken(since)}. "
                f"{_about(last_poll(recipient))} Ask whoever runs that consumer to check it."
            )
            subject = f"request:{digest(watched.folder, request_id)}"
            yield Overdue(Alarm(kind="request", due_at=moment(since), text=text), subject, since)


def _missing_receipts(exchange: Exchange, watched: Watched, schedule: Schedule, now: int, cutoff: int) -> list[Overdue]:
    """A poll by hand does not stand in for a scheduled one, nor does one that could not read the queue."""
    good = _last_poll(
        exchange, watched.consumer, now, lambda poll: bool(poll.due_at) and poll.result is not PollResult.ERROR
    )
    after = cutoff - LOOK_BACK
    if good:
        due_at = instant_of(good.due_at) or _time_of(good)
        after = max(due_at, _time_of(good))
        if isinstance(schedule.rule, Interval):
            schedule = replace(schedule, anchor=due_at)
    first = schedules.next_after(schedule, after)
    if first is None or first > cutoff:
        return []
    owed, zone = schedules.span(schedule, first, cutoff), ZoneInfo(schedule.zone)
    count = owed.count if good else 1
    who = _quoted(watched.consumer) if watched.consumer else "The consumer"
    earlier = f", nor for {count - 1:,} before it" if count > 1 else ""
    text = (
        f"{who} left no good receipt in {exchange} for the poll due {spoken(owed.last, zone)}{earlier}. "
        f"{_about(_last_poll(exchange, watched.consumer, now, lambda _: True))} Ask whoever runs it to check it."
    )
    alarm = Alarm(kind="receipt", due_at=moment(first if good else owed.last, zone), occurrences=count, text=text)
    return [Overdue(alarm, f"receipt:{digest(watched.folder, fold(watched.consumer or ''))}", owed.last)]


def _last_poll(exchange: Exchange, consumer: str | None, now: int, counts: Callable[[Poll], bool]) -> Poll | None:
    """Looks ever further back, so that a consumer in good health costs only its latest receipts."""
    for since in (now - HOUR, now - DAY, now - LOOK_BACK, 0):
        for poll in reversed(evidence.polls(exchange, consumer, since)):
            if _time_of(poll) <= now + HOUR and counts(poll):  # one from a wrong clock must not cover the future
                return poll
    return None


def _time_of(poll: Poll) -> int:
    return instant_of(poll.at) or 0


def _about(poll: Poll | None) -> str:
    if poll is None:
        return "It has never left a receipt."
    failed = f", and it failed: {_quoted(words(poll.error))}" if poll.result is PollResult.ERROR else ""
    return f"Its last poll was {'' if poll.due_at else 'by hand, '}on {spoken(_time_of(poll))}{failed}."


def _quoted(text: str) -> str:
    return f"'{shorten(storable(text), 300)}'"
