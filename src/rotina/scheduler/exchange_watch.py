"""Watches the exchanges that tasks wait on: notifications are quick, and sweeps find what they miss."""

import os
import threading
import time
from collections.abc import Iterable, Iterator

from rotina.home import Home
from rotina.ledger.database import Database
from rotina.model.errors import LedgerError
from rotina.scheduler import watching
from rotina.scheduler.events import listeners_here
from rotina.scheduler.watching import Changes


class ExchangeWatch:
    """A thread for each exchange, so that a drive that hangs holds up nothing else."""

    def __init__(self, home: Home, db: Database) -> None:
        self._home = home
        self._db = db
        self._watchers: dict[str | None, _Watcher] = {}

    def attend(self, now: int) -> None:
        wanted: dict[str | None, set[int]] = {}
        for task in (*listeners_here(self._db, "request"), *listeners_here(self._db, "return")):
            wanted.setdefault(task.definition.options.exchange, set()).add(task.definition_id)
        # A watcher begins with a sweep, which is what a task that was just added or resumed needs.
        for folder, watcher in list(self._watchers.items()):
            if wanted.get(folder) != watcher.definitions or not watcher.thread.is_alive():
                self._watchers.pop(folder).stop()
        for folder, definitions in wanted.items():
            if folder not in self._watchers:
                self._watchers[folder] = _Watcher(self._home, self._db, folder, definitions)
            self._watchers[folder].nudge.set()

    def close(self) -> None:
        for watcher in self._watchers.values():
            watcher.stop()
        for watcher in self._watchers.values():
            watcher.thread.join(1)


class _Watcher:
    def __init__(self, home: Home, db: Database, folder: str | None, definitions: set[int]) -> None:
        self.definitions = definitions
        self.nudge = threading.Event()  # the ledger may have changed
        self._home = home
        self._db = db
        self._folder = folder
        self._stopped = threading.Event()
        self.thread = threading.Thread(target=self._run, name="exchange", daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self._stopped.set()
        self.nudge.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._watch()
            except (LedgerError, OSError):
                self._stopped.wait(1)

    def _watch(self) -> None:
        from rotina.execution.exchanges import open_exchange
        from rotina.scheduler.announcements import Announcer

        exchange = open_exchange(self._db, self._folder)
        announcer = Announcer(self._home, self._db, exchange)
        root, sweep_from = exchange.store.root, 0.0
        for paths in watching.changes_under(root, self._stopped) if root else self._changes_in_ledger():
            if paths is None and time.monotonic() >= sweep_from:
                # A sweep repeats failed tries, so a folder that is only ever swept must not hurry it.
                sweep_from = time.monotonic() + watching.SWEEP_SECONDS / 2
                announcer.sweep()
            elif paths is None:
                announcer.announce(None)
            elif paths:
                announcer.announce(_requests_of(os.path.relpath(path, root) if root else path for path in paths))

    def _changes_in_ledger(self) -> Iterator[Changes]:
        from rotina.ledger.exchange import written_since

        since, sweep_at = self._db.now(), 0.0
        seen: set[tuple[int, str]] = set()
        while not self._stopped.is_set():
            self.nudge.clear()
            written = written_since(self._db, since)
            if time.monotonic() >= sweep_at:
                sweep_at = time.monotonic() + watching.SWEEP_SECONDS
                yield None
            yield {path for _, path in written - seen}
            since, seen = min(self._db.now(), max((at for at, _ in written), default=since)), written
            self.nudge.wait(max(sweep_at - time.monotonic(), 0))


def _requests_of(paths: Iterable[str]) -> set[str] | None:
    """None for a change outside the queue, which may be to any request's input."""
    from rotina.handoff.contract import POLLS, QUEUE, keyword

    request_ids = set()
    for top, *rest in (path.split("/") for path in paths if "/." not in f"/{path}"):
        if keyword(top) == keyword(QUEUE) and rest:
            request_ids.add(rest[0])
        elif keyword(top) != keyword(POLLS):
            return None
    return request_ids
