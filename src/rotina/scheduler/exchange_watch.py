"""Watches the exchanges that tasks wait on: notifications are quick, and sweeps find what they miss."""

import contextlib
import os
import threading
import time
from collections.abc import Iterator

from rotina.home import Home
from rotina.ledger import events, hosts, tasks
from rotina.ledger.database import Database
from rotina.model.errors import LedgerError

SWEEP_SECONDS = 60.0

# The requests whose files changed, or None if anything may have.
Changes = set[str] | None


class ExchangeWatch:
    """A thread for each exchange, so that a drive that hangs holds up nothing else."""

    def __init__(self, home: Home, db: Database) -> None:
        self._home = home
        self._db = db
        self._watchers: dict[str | None, _Watcher] = {}

    def attend(self, now: int) -> None:
        try:
            wanted = self._wanted()
        except LedgerError:
            return
        for folder, watcher in list(self._watchers.items()):
            if wanted.get(folder) != watcher.definitions:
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

    def _wanted(self) -> dict[str | None, set[int]]:
        """By exchange, the definitions that wait on it on this machine."""
        db = self._db
        wanted: dict[str | None, set[int]] = {}
        listening = [task for topic in ("request", "return") for task in events.listeners(db, topic)]
        host = hosts.this(db) if listening else None
        routes = [tasks.host_route(db.host), *map(tasks.label_route, host.labels.split() if host else ())]
        for task in listening:
            with contextlib.suppress(tasks.DamagedTaskError):
                if task.is_live and task.route in routes:
                    wanted.setdefault(task.definition.options.exchange, set()).add(task.definition_id)
        return wanted


class _Watcher:
    def __init__(self, home: Home, db: Database, folder: str | None, definitions: set[int]) -> None:
        self.definitions = definitions
        self.nudge = threading.Event()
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
        from rotina.execution.exchanges import open_exchange
        from rotina.scheduler.announcements import Announcer

        while not self._stopped.is_set():
            try:
                exchange = open_exchange(self._db, self._folder)
                announcer = Announcer(self._home, self._db, exchange)
                root, sweep_at = exchange.store.root, 0.0
                for changes in self._in_folder(root) if root else self._in_ledger():
                    if time.monotonic() >= sweep_at:
                        sweep_at = time.monotonic() + SWEEP_SECONDS
                        announcer.sweep()
                    elif changes is None or changes:
                        announcer.announce(changes)
            except (LedgerError, OSError):
                self._stopped.wait(1)

    def _in_ledger(self) -> Iterator[Changes]:
        from rotina.ledger.exchange import written_since

        since = self._db.now()
        seen: set[tuple[int, str]] = set()
        while not self._stopped.is_set():
            self.nudge.clear()
            written = written_since(self._db, since)
            yield _requests_of({path for _, path in written - seen})
            since, seen = min(self._db.now(), max((at for at, _ in written), default=since)), written
            self.nudge.wait(SWEEP_SECONDS / 4)

    def _in_folder(self, root: str) -> Iterator[Changes]:
        """Ends when the folder comes or is replaced, as by a mount, so that it is watched anew."""
        import watchfiles

        identity = _identity(root)
        # A folder that is not there, or has more folders than the system will watch, is only swept.
        with contextlib.suppress(OSError, RuntimeError):
            for changes in watchfiles.watch(
                root,
                watch_filter=None,
                debounce=400,
                stop_event=self._stopped,
                rust_timeout=250,
                yield_on_timeout=True,
                ignore_permission_denied=True,
            ):
                if _identity(root) != identity:
                    return
                yield _requests_of({os.path.relpath(path, root) for _, path in changes})
        while not self._stopped.is_set() and _identity(root) == identity:
            self.nudge.clear()
            yield set()
            self.nudge.wait(SWEEP_SECONDS / 4)


def _identity(folder: str) -> tuple[int, int] | None:
    try:
        status = os.stat(folder)
    except OSError:
        return None
    return status.st_dev, status.st_ino


def _requests_of(paths: set[str]) -> Changes:
    """A change outside the queue may be to any request's input."""
    from rotina.handoff.contract import POLLS, QUEUE, keyword

    request_ids = set()
    for top, *rest in (path.split("/") for path in paths if "/." not in f"/{path}"):
        if keyword(top) == keyword(QUEUE) and rest:
            request_ids.add(rest[0])
        elif keyword(top) != keyword(POLLS):
            return None
    return request_ids
