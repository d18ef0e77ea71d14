"""Tells of each overdue occurrence once: through the inbox, or straight out if the ledger cannot be written."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from rotina.home import Home
from rotina.ledger import inbox, outbox, watches
from rotina.ledger.database import Database
from rotina.ledger.watches import Told
from rotina.model.instants import HOUR
from rotina.model.text import digest
from rotina.oversight.notify.courier import title_of
from rotina.oversight.notify.sending import Message, send_to_all
from rotina.oversight.notify.targets import Audience, label
from rotina.oversight.watchdog.overdue import Overdue
from rotina.scheduler.lapses import LONG_STEP_BACK

_MOST_LISTED = 10


class Teller:
    """`sent` is what went out past the ledger, by subject and target."""

    def __init__(self, sent: dict[str, Told], audience: Audience, now: int, deadline: int) -> None:
        self._sent = sent
        self._audience = audience
        self._now = now
        # A frequent task's occurrences are told together. The slack is for a timer that fires a little early.
        self._quiet = min(deadline, HOUR) * 9 // 10

    def is_news(self, overdue: Overdue, told: Told | None) -> bool:
        if told is None or told.at - self._now > LONG_STEP_BACK:  # told under a clock that was wrong
            return True
        return overdue.upto > told.upto and self._now - told.at >= self._quiet

    def through_inbox(self, db: Database, found: Sequence[Overdue]) -> None:
        now = self._now
        with db.write():
            watches.record_look(db, now)
            news = [each for each in found if self.is_news(each, watches.told(db, each.subject))]
            for overdue in news:
                subject, alarm = f"watchdog:{overdue.subject}", overdue.alarm
                inbox.archive_subject(db, subject, now)  # the new item says all that it did
                task_id = overdue.task.id if overdue.task else None
                item_id = inbox.post(
                    db, "missed", alarm.text, now, task_id=task_id, run_id=alarm.run, reason="watchdog", subject=subject
                )
                outbox.add_sent(db, item_id, self._served(overdue), now)
                watches.remember(db, overdue.subject, Told(overdue.upto, now))
        for overdue in news:
            overdue.alarm.new = True

    def directly(self, found: Sequence[Overdue], environment: Mapping[str, str]) -> list[str]:
        """One message for each target. Returns what went wrong; a target that failed is tried at the next look."""
        owed: dict[str, list[Overdue]] = {}
        for overdue in found:
            for target in self._audience.of(overdue.task):
                if self.is_news(overdue, self._sent.get(_key(overdue, target))):
                    owed.setdefault(target, []).append(overdue)
        messages = {target: _summary(news) for target, news in owed.items()}
        notes = []
        for target, failure in send_to_all(messages, environment).items():
            if failure:
                notes.append(f"{label(target)} could not be told: {failure.text}")
                continue
            for overdue in owed[target]:
                overdue.alarm.new = True
                self._sent[_key(overdue, target)] = Told(overdue.upto, self._now)
        return notes

    def _served(self, overdue: Overdue) -> list[str]:
        return [
            target
            for target in self._audience.of(overdue.task)
            if (told := self._sent.get(_key(overdue, target))) and told.upto == overdue.upto
        ]


def _key(overdue: Overdue, target: str) -> str:
    return digest(overdue.subject, target)


def _summary(found: Sequence[Overdue]) -> Message:
    alarms = [each.alarm for each in found]
    lines = [f"{alarm.task}: {alarm.text}" if alarm.task else alarm.text for alarm in alarms[:_MOST_LISTED]]
    if len(alarms) > _MOST_LISTED:
        lines.append(f"And {len(alarms) - _MOST_LISTED:,} more. See `rotina watchdog`.")
    return Message(title_of(None, "watchdog"), "\n\n".join(lines), "failure")


@contextlib.contextmanager
def sent_past_ledger(home: Home) -> Iterator[dict[str, Told]]:
    """Kept in a file, which one watchdog has at a time. If it is lost or cannot be written, news goes out twice."""
    sent: dict[str, Told] = {}
    with contextlib.ExitStack() as stack:
        file = None
        with contextlib.suppress(OSError, msgspec.DecodeError):
            descriptor = os.open(home.path("watchdog.json"), os.O_CREAT | os.O_RDWR, 0o600)
            file = stack.enter_context(open(descriptor, "r+b", buffering=0))
            fcntl.flock(file, fcntl.LOCK_EX)
            sent = msgspec.json.decode(file.read(), type=dict[str, Told])
        yield sent
        if file and sent:
            with contextlib.suppress(OSError):
                file.truncate(os.pwrite(file.fileno(), msgspec.json.encode(sent), 0))
