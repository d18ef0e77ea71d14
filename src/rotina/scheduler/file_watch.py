"""Starts the tasks that have `--on file:GLOB`. Nothing more is loaded until there is one."""

from typing import TYPE_CHECKING

from rotina.home import Home
from rotina.ledger import runs, watched_files
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.scheduler.events import listeners_here
from rotina.scheduler.stillness import Stillness

if TYPE_CHECKING:
    from rotina.scheduler.file_changes import GlobWatcher

_Place = tuple[str, str]  # a topic, and the folder that its glob starts from


class FileWatch:
    """A thread for each glob, so that a drive that hangs holds up nothing else."""

    def __init__(self, home: Home, db: Database) -> None:
        self._home = home
        self._db = db
        self._stillness = Stillness()
        self._watchers: dict[_Place, GlobWatcher] = {}
        self._served: dict[_Place, list[int]] | None = None

    def attend(self, now: int) -> None:
        wanted = self._wanted()
        watching = {task.id for group in wanted.values() for task in group}
        started = runs.started_here(self._db) if watching else []
        self._stillness.follow([run.id for run in started if run.task_id in watching])
        served = {place: sorted(task.definition_id for task in group) for place, group in wanted.items()}
        if served == self._served:
            return
        with self._db.write():
            watched_files.forget_unwatched(self._db)
        for place in list(self._watchers):
            if self._served and served.get(place) != self._served[place]:
                self._watchers.pop(place).stop()
        for place in wanted.keys() - self._watchers.keys():
            from rotina.scheduler.file_changes import GlobWatcher

            self._watchers[place] = GlobWatcher(self._home, self._db, self._stillness, *place, wanted[place])
        self._served = served

    def close(self) -> None:
        self._stillness.follow([])
        for watcher in self._watchers.values():
            watcher.stop()
        for watcher in self._watchers.values():
            watcher.thread.join(1)

    def _wanted(self) -> dict[_Place, list[StoredTask]]:
        wanted: dict[_Place, list[StoredTask]] = {}
        for task in listeners_here(self._db, "file:%"):
            for topic in set(task.definition.options.on):
                if topic.startswith("file:"):
                    wanted.setdefault((topic, task.project or "/"), []).append(task)
        return wanted
