"""Delivers what is due in the outbox. Any number may run at once, on any machine."""

import contextlib
import functools
import os
import queue
import sys
import time
from collections.abc import Callable, Mapping

from rotina.home import Home
from rotina.ledger import history, inbox, outbox
from rotina.ledger.database import Database
from rotina.ledger.outbox import Parcel
from rotina.ledger.schema import open_ledger
from rotina.model.errors import RotinaError
from rotina.model.instants import HOUR, MINUTE, SECOND, Clock
from rotina.model.records import Item
from rotina.model.text import digest
from rotina.oversight.notify.pings import ping
from rotina.oversight.notify.sending import PATIENCE_SECONDS, Dispatch, Failure, Message, send
from rotina.oversight.notify.targets import label

_LEASE = 2 * PATIENCE_SECONDS * SECOND
_MOST_AT_ONCE = 64
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_IDLE = 1.0  # a run's end often follows its start closely
_STALE_PING = 10 * MINUTE
_UNDELIVERED = "undelivered"

# The waits between tries. A ping's stay short, because the pings after it wait too.
_FOR_NEWS = [min(5 * SECOND * 3**tries, 4 * HOUR) for tries in range(11)]
_FOR_DESKTOPS = _FOR_NEWS[:4]
_FOR_PINGS = [min(5 * SECOND * 2**tries, 30 * SECOND) for tries in range(20)]


class Courier:
    def __init__(self, db: Database, environment: Mapping[str, str], clock: Clock) -> None:
        self._db = db
        self._environment = environment
        self._clock = clock
        self._dispatch = Dispatch()
        self._under_way: dict[str, Parcel] = {}
        self.failures: dict[str, str] = {}  # by target, if its last try failed

    def deliver(self, *, idle: float = 0, most: float = float("inf")) -> None:
        """Until nothing has been due for `idle` seconds. No try begins after `most` seconds."""
        began = busy_at = time.monotonic()
        while True:
            if time.monotonic() - began < most:
                self._begin_due()
            if self._under_way:
                busy_at = time.monotonic()
            elif time.monotonic() - busy_at >= idle:
                return
            with contextlib.suppress(queue.Empty):
                self._record(*self._dispatch.ended.get(timeout=_SECONDS_BETWEEN_LOOKS))

    def _begin_due(self) -> None:
        db, now = self._db, self._clock()
        due = [parcel for parcel in outbox.ready(db, now) if parcel.target not in self._under_way]
        if not (due := due[: _MOST_AT_ONCE - len(self._under_way)]):
            return
        with db.write():
            claimed = [(parcel, self._errand(parcel)) for parcel in due if outbox.claim(db, parcel, now, now + _LEASE)]
        for parcel, errand in claimed:
            self._under_way[parcel.target] = parcel
            self._dispatch.begin(parcel.target, errand)

    def _errand(self, parcel: Parcel) -> Callable[[], None]:
        if parcel.signal:
            return functools.partial(ping, parcel.target, parcel.signal, history.get(self._db, parcel.run_id or 0))
        message = _message_of(inbox.get(self._db, parcel.item_id or 0))
        return functools.partial(send, message, parcel.target, self._environment)

    def _record(self, target: str, failure: Failure | None) -> None:
        db, parcel, now = self._db, self._under_way.pop(target), self._clock()
        if failure is None:
            self.failures.pop(target, None)
            with db.write():
                outbox.settle(db, parcel, "sent", now, None)
            return
        self.failures[target] = failure.text
        waits = _FOR_PINGS if parcel.signal else _FOR_DESKTOPS if target.startswith(outbox.DESKTOP) else _FOR_NEWS
        is_given_up = failure.is_final or parcel.attempts > len(waits)
        with db.write():
            if is_given_up:
                outbox.settle(db, parcel, "failed", now, failure.text)
            else:
                outbox.settle(db, parcel, "pending", now + waits[parcel.attempts - 1], failure.text)
            if parcel.signal and outbox.fail_stale_pings(db, target, now - _STALE_PING, now, failure.text):
                is_given_up = True
            if is_given_up:
                self._tell_of(parcel, failure, now)
        db.wake_schedulers()

    def _tell_of(self, parcel: Parcel, failure: Failure, now: int) -> None:
        if parcel.item_id and inbox.get(self._db, parcel.item_id).reason == _UNDELIVERED:
            return  # or each notice would lead to another
        if parcel.signal:
            what, advice = "Pings", f"Check the --ping URL of '{history.get(self._db, parcel.run_id or 0).task}'."
        elif parcel.target.startswith(outbox.DESKTOP):
            what, advice = "Notifications", "If this machine has no desktop, set `desktop = false` in config.toml."
        else:
            what, advice = "Notifications", "Once `rotina notify test` passes, `rotina notify retry` sends them again."
        text = f"{what} to {label(parcel.target)} were given up: {failure.text}\n\n{advice}"
        inbox.post(self._db, "notice", text, now, reason=_UNDELIVERED, subject=f"undelivered:{digest(parcel.target)}")


def title_of(task: str | None, kind: str) -> str:
    return f"Rotina: {task}: {kind}" if task else f"Rotina: {kind}"


def _message_of(item: Item) -> Message:
    lines = [item.text, ""]
    if item.count > 1:
        lines.append(f"This has happened {item.count:,} times.")
    if not item.awaits_answer:
        lines.append(f"Inbox item {item.id}, run {item.run}." if item.run else f"Inbox item {item.id}.")
    elif item.kind == "question":
        lines.append(f"Answer with `rotina reply {item.id} TEXT`.")
    else:
        lines.append(f"Answer with `rotina approve {item.id}` or `rotina deny {item.id}`.")
    title, body = title_of(item.task, item.kind), "\n".join(lines)
    if item.kind == "failure":
        return Message(title, body, "failure")
    return Message(title, body, "info" if item.kind in ("finding", "notice") else "warning")


if __name__ == "__main__":
    try:
        ledger = open_ledger(Home.find())
        Courier(ledger, os.environ, ledger.now).deliver(idle=_SECONDS_IDLE)
    except RotinaError as error:
        sys.exit(f"Notifications have to wait. {error}")
