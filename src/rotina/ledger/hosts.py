"""Each scheduler's sign of life."""

from collections.abc import Sequence

from msgspec import Struct

from rotina.ledger import tasks
from rotina.ledger.database import Database
from rotina.model.instants import SECOND

LONGEST_NAP = 10 * SECOND
SILENT_AFTER = 3 * LONGEST_NAP


class Host(Struct):
    name: str
    labels: str  # separated by spaces
    pid: int
    ticked_at: int
    draining: int  # it lets its runs finish, and starts no more
    stopped: int

    @property
    def routes(self) -> list[str]:
        return tasks.routes_of(self.name, self.labels.split())

    def is_ticking(self, now: int) -> bool:
        return not self.stopped and now - self.ticked_at <= SILENT_AFTER


_SELECT = "SELECT name, labels, pid, ticked_at, draining, stopped FROM hosts"


def every(db: Database) -> list[Host]:
    return [Host(*row) for row in db.rows(f"{_SELECT} ORDER BY name")]


def this(db: Database) -> Host | None:
    row = db.row(f"{_SELECT} WHERE name = ?", db.host)
    return Host(*row) if row else None


def served(db: Database, now: int) -> set[str]:
    """The routes that have a live worker."""
    return {route for host in every(db) if host.is_ticking(now) for route in host.routes}


def anyone_starts(db: Database, route: str, now: int) -> bool:
    return any(route in host.routes and host.is_ticking(now) and not host.draining for host in every(db))


def why_unserved(route: str) -> str:
    kind, _, name = route.partition(":")
    if kind == "label":
        return f"No live worker has the label {name}. Start one with `rotina worker --label {name}`."
    return f"Its machine, {name}, has no live scheduler. Run `rotina service start` there."


def tick(db: Database, labels: Sequence[str], pid: int, now: int, *, draining: bool) -> None:
    db.execute(
        """INSERT INTO hosts (name, labels, pid, ticked_at, draining) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (name) DO UPDATE SET labels = excluded.labels, pid = excluded.pid,
               ticked_at = excluded.ticked_at, draining = excluded.draining, stopped = 0""",
        *(db.host, " ".join(labels), pid, now, int(draining)),
    )


def leave(db: Database) -> None:
    db.execute("UPDATE hosts SET stopped = 1 WHERE name = ?", db.host)
