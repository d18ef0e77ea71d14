"""Runs whose machines are away, and what has been told of them."""

from typing import NamedTuple

from rotina.ledger.database import Database

SILENT = "silent-host"
UNSERVED = "no-worker"


class Underway(NamedTuple):
    id: int
    task_id: int
    host: str | None
    route: str
    queued_at: int


class Caution(NamedTuple):
    item_id: int
    reason: str
    run_id: int | None
    route: str | None  # None once its task has gone


def underway(db: Database) -> list[Underway]:
    sql = """SELECT r.id, r.task_id, r.host, t.route, r.queued_at FROM runs r JOIN tasks t ON t.id = r.task_id
             WHERE r.finished_at IS NULL"""
    return [Underway(*row) for row in db.rows(sql)]


def was_told(db: Database, task_id: int, reason: str, since: int) -> bool:
    """An item that a person has archived counts too."""
    sql = "SELECT 1 FROM inbox WHERE task_id = ? AND reason = ? AND updated_at >= ? LIMIT 1"
    return bool(db.rows(sql, task_id, reason, since))


def open_cautions(db: Database) -> list[Caution]:
    sql = f"""SELECT i.id, i.reason, i.run_id, CASE WHEN t.state <> 'deleted' THEN t.route END
              FROM inbox i JOIN tasks t ON t.id = i.task_id
              WHERE i.archived_at IS NULL AND i.reason IN ('{SILENT}', '{UNSERVED}')"""
    return [Caution(*row) for row in db.rows(sql)]


def flag(db: Database, run_id: int, *, problem: bool) -> None:
    db.execute("UPDATE runs SET problem = ? WHERE id = ? AND finished_at IS NULL", int(problem), run_id)
