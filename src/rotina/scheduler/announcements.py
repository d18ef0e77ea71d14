"""Turns what an exchange's files call for into `request` and `return` events."""

import contextlib
from collections.abc import Iterable

from rotina.execution.exchanges import fate_of, folder_of, host_name
from rotina.handoff.contract import Progress, fold
from rotina.handoff.decision import Fate, turns_on_inputs
from rotina.handoff.exchange import Exchange
from rotina.handoff.queue import Found, check_inputs, look, survey
from rotina.handoff.stirrings import Stirring, Topic, stirring
from rotina.home import Home
from rotina.ledger import events
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import RunError
from rotina.model.instants import HOUR
from rotina.model.text import storable
from rotina.scheduler.events import publish

_TOPICS: tuple[Topic, ...] = ("request", "return")


class Announcer:
    """An event's id comes from the state that it tells of, so seeing that state again starts nothing."""

    def __init__(self, home: Home, db: Database, exchange: Exchange) -> None:
        self._db = db
        self._exchange = exchange
        self._host = host_name(home)
        self._told: set[str] = set()

    def announce(self, request_ids: Iterable[str] | None) -> None:
        """The files of these requests, or of any, have just changed."""
        with contextlib.suppress(RunError):  # a queue that cannot be read is the next sweep's to report
            self._tell(survey(self._exchange).open if request_ids is None else request_ids, is_sweep=False)

    def sweep(self) -> None:
        """Look at every open request, for what no notification brought and what is to be tried again."""
        try:
            self._told = self._tell(survey(self._exchange).open, is_sweep=True)
        except RunError as error:
            # The run that this starts fails by name, and so a person hears of it.
            for topic, task in self._listeners():
                data = {"exchange": self._exchange.store.root, "error": str(error)}
                self._publish(topic, task, f"unreadable/{self._db.now() // HOUR}/{task.id}", data, None)

    def _tell(self, request_ids: Iterable[str], *, is_sweep: bool) -> set[str]:
        keys = set()
        listeners = self._listeners()
        for request_id in request_ids if listeners else ():
            found = look(self._exchange, request_id)
            for topic, task in listeners:
                if not _concerns(topic, task, found):
                    continue
                news = self._stirring(topic, found)
                if news is None or (news.can_wait and not is_sweep):
                    continue
                # A look reads several files, and may have caught a writer between two. Its next write brings another.
                if news != self._stirring(topic, look(self._exchange, request_id)):
                    continue
                # Work that is still waiting an hour on, say for a login, is announced again.
                hour = self._db.now() // HOUR if news.is_work else 0
                key = f"{found.id}/r{found.revision}/{news.state}/{hour}/{task.id}"
                cause = news.source.run if news.source and news.source.host == self._host else None
                self._publish(topic, task, key, self._data(found), cause)
                keys.add(key)
        return keys

    def _stirring(self, topic: Topic, found: Found) -> Stirring | None:
        if topic == "request" and turns_on_inputs(found):
            found = check_inputs(self._exchange, found)
        return stirring(topic, found, self._fate(topic, found))

    def _publish(self, topic: Topic, task: StoredTask, key: str, data: object, cause: int | None) -> None:
        if key not in self._told:
            with self._db.write():
                publish(self._db, topic, data, self._db.now(), key=key, parent_run_id=cause, listeners=[task])
            self._told.add(key)
            self._db.wake_schedulers()

    def _listeners(self) -> list[tuple[Topic, StoredTask]]:
        return [
            (topic, task)
            for topic in _TOPICS
            for task in events.listeners(self._db, topic)
            if task.is_live and task.is_sound and folder_of(task) == self._exchange.store.root
        ]

    def _fate(self, topic: Topic, found: Found) -> Fate:
        attempt = (found.attempts if topic == "request" else found.uses).current
        if attempt and attempt.progress is Progress.WORKING and attempt.host == self._host:
            return fate_of(self._db, attempt)
        return "alive"

    def _data(self, found: Found) -> dict[str, object]:
        names = {"id": found.id, "origin": found.origin, "recipient": found.recipient}
        shown = {key: name and storable(name[:200]) for key, name in names.items()}
        return {**shown, "revision": found.revision, "exchange": self._exchange.store.root}


def _concerns(topic: Topic, task: StoredTask, found: Found) -> bool:
    options = task.definition.options
    name, party = (options.consume, found.recipient) if topic == "request" else (options.collect, found.origin)
    return party is None or fold(party) == fold(name or "")
