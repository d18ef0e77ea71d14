"""Turns changes to a glob's files into events, by comparing the files with what the ledger last saw of them."""

import contextlib
import os
import threading
from collections.abc import Iterable, Mapping, Sequence

from rotina.home import Home
from rotina.ledger import inbox, tasks, watched_files
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import InvalidError, LedgerError
from rotina.model.text import storable
from rotina.scheduler.authorship import Authorship
from rotina.scheduler.events import publish
from rotina.scheduler.globs import Glob
from rotina.scheduler.stillness import Stillness
from rotina.scheduler.watching import UNWATCHED_SECONDS, changes_under

MOST_FILES = 200_000

_PLACE = ""  # no file has this path, so its row says where the glob was looking
_MOST_LOOKED_AT = 200  # beyond so many changed paths, one sweep is cheaper
_MOST_AT_ONCE = 2000  # in one transaction, which holds the scheduler up

_Found = Mapping[str, os.stat_result]


class GlobWatcher:
    def __init__(
        self, home: Home, db: Database, stillness: Stillness, topic: str, folder: str, listeners: Sequence[StoredTask]
    ) -> None:
        self._stillness = stillness
        self._home = home
        self._db = db
        self._topic = topic
        self._folder = os.path.expanduser(folder)
        self._listeners = listeners
        self._told: set[str] = set()
        self._stopped = threading.Event()
        self.thread = threading.Thread(target=self._run, name="files", daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                self._watch()
            except LedgerError:
                self._stopped.wait(1)  # nothing is lost: the next sweep compares with what was stored
            except Exception as error:
                why = str(error) if isinstance(error, InvalidError) else f"{error!r}."
                with contextlib.suppress(LedgerError):
                    self._tell(f"is not being watched. {why}")
                self._stopped.wait(60)

    def _glob(self) -> Glob:
        return Glob.of(self._topic.removeprefix("file:"), self._folder, self._home.state)

    def _watch(self) -> None:
        """Ends when the glob comes to mean something else, as when its path becomes a folder."""
        glob = self._glob()
        memories = [_Memory(self._db, task, self._topic, self._folder) for task in self._listeners]
        for changes in changes_under(glob.base, self._stopped, recursive=glob.is_deep, on_trouble=self._unnotified):
            if self._glob() != glob:
                return
            if changes is None or len(changes) > _MOST_LOOKED_AT:
                self._compare(glob, memories, [glob.base])
            elif changes:
                self._compare(glob, memories, list(changes))

    def _compare(self, glob: Glob, memories: Iterable["_Memory"], paths: list[str]) -> None:
        unread: list[OSError] = []
        found = {}
        for path in paths:
            for file, status in glob.files_at(path, unread.append):
                found[storable(file)] = status
                if len(found) > MOST_FILES:
                    raise InvalidError(f"It names over {MOST_FILES:,} files. Give a narrower glob.")
        if unread:
            self._tell(f"misses what is in {unread[0].filename}: {unread[0].strerror}.")
        for memory in memories:
            changed = memory.differences(found, paths, [str(error.filename) for error in unread])
            for start in range(0, len(changed), _MOST_AT_ONCE):
                with self._db.write():
                    if self._stopped.is_set():  # its successor compares for itself
                        return
                    authorship = Authorship(self._home, self._db, memory.task, self._stillness)
                    memory.record(dict(changed[start : start + _MOST_AT_ONCE]), found, authorship)
                self._db.wake_schedulers()

    def _unnotified(self, why: str) -> None:
        self._tell(
            f"gets no notifications from the system ({why}), so its files are looked at only every "
            f"{UNWATCHED_SECONDS:g} seconds. Give a narrower glob or, if a limit was reached on Linux, raise "
            "fs.inotify.max_user_watches and max_user_instances with sysctl."
        )

    def _tell(self, trouble: str) -> None:
        if trouble not in self._told:
            with self._db.write():
                for task in self._listeners:
                    text = f"--on {self._topic} {trouble}"
                    inbox.post(self._db, "notice", text, self._db.now(), task_id=task.id, reason="watch")
            self._told.add(trouble)
            self._db.wake_schedulers()


class _Memory:
    """One task's record of one glob."""

    def __init__(self, db: Database, task: StoredTask, topic: str, folder: str) -> None:
        self.task = task
        self._db = db
        self._topic = topic
        self._folder = folder
        self._stamps = watched_files.stamps(db, task.id, topic)

    @property
    def _is_first_look(self) -> bool:
        return self._stamps.get(_PLACE) != self._folder

    def differences(
        self, found: _Found, looked_at: Sequence[str], unread: Sequence[str]
    ) -> list[tuple[str, str | None]]:
        """The new stamp of each path that has changed, or None for one that has gone."""
        changed: dict[str, str | None] = {}
        seen, unseen = _prefixes(looked_at), _prefixes(unread)
        # Files that are there have nothing below them, which spares most changes a pass over the record.
        if any(path not in found for path in looked_at):
            for path in self._stamps.keys() - found.keys() - {_PLACE}:
                if self._is_first_look or (f"{path}/".startswith(seen) and not f"{path}/".startswith(unseen)):
                    changed[path] = None
        for path, status in found.items():
            if (stamp := f"{status.st_mtime_ns}:{status.st_size}") != self._stamps.get(path):
                changed[path] = stamp
        return sorted(changed.items()) + ([(_PLACE, self._folder)] if self._is_first_look else [])

    def record(self, changed: Mapping[str, str | None], found: _Found, authorship: Authorship) -> None:
        db, now = self._db, self._db.now()
        task = tasks.get(db, self.task.id)
        for path in filter(None, changed):
            status = found.get(path)
            instant = authorship.instant(path, status)
            # At the first look, only what was written since the task was saved is news.
            if self._is_first_look and (status is None or instant <= self.task.defined_at):
                continue
            change = "deleted" if status is None else "modified" if path in self._stamps else "added"
            data = {"path": path, "name": os.path.basename(path), "change": change}
            cause = authorship.cause(path, instant)
            resized = not (status and self._stamps.get(path, "").endswith(f":{status.st_size}"))
            if_own = authorship.if_own(cause, instant, status, resized=resized)
            publish(db, self._topic, data, now, parent_run_id=cause, listeners=[task], if_own=if_own)
        watched_files.update(db, task.id, self._topic, changed)
        for path, stamp in changed.items():
            if stamp is None:
                del self._stamps[path]
            else:
                self._stamps[path] = stamp


def _prefixes(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{storable(path).rstrip('/')}/" for path in paths)
