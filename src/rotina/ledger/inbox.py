"""The inbox: what a person should see, with repeats merged."""

import msgspec

from rotina.ledger import outbox
from rotina.ledger.database import Database, Row
from rotina.model.errors import NotFoundError
from rotina.model.instants import DAY
from rotina.model.permissions import Request
from rotina.model.records import Item, ItemKind, moment
from rotina.model.text import digest, storable

_NEXT_SERIAL = "(SELECT COALESCE(MAX(serial), 0) + 1 FROM inbox)"
_SELECT = """SELECT i.*, t.name AS task, a.request, a.deadline, a.decision, a.decided_by FROM inbox i
             LEFT JOIN tasks t ON t.id = i.task_id LEFT JOIN approvals a ON a.item_id = i.id"""


def post(
    db: Database,
    kind: ItemKind,
    text: str,
    now: int,
    *,
    task_id: int | None = None,
    run_id: int | None = None,
    reason: str | None = None,
    subject: str | None = None,
) -> int:
    """Add an item, or count a repeat of an open one.

    Items repeat when task, kind, reason and text are the same, or else when they share a `subject`.
    """
    text = storable(text)
    fingerprint = None if kind in ("approval", "question") else subject or digest(task_id, kind, reason, text)
    if fingerprint and (item_id := repeat(db, fingerprint, text, now, task_id=task_id, run_id=run_id)):
        return item_id
    new_id: int = db.value(
        f"""INSERT INTO inbox (kind, task_id, run_id, reason, text, fingerprint, serial, created_at, updated_at,
                               notified_at)
            VALUES (?, ?, ?, ?, ?, ?, {_NEXT_SERIAL}, ?, ?, ?) RETURNING id""",
        *(kind, task_id, run_id, reason, text, fingerprint, now, now, now),
    )
    outbox.add_item(db, new_id, now)
    return new_id


def repeat(db: Database, subject: str, text: str, now: int, *, task_id: int | None, run_id: int | None) -> int | None:
    row = db.row(
        f"""UPDATE inbox SET count = count + 1, text = ?, task_id = ?, run_id = ?, updated_at = ?,
                serial = {_NEXT_SERIAL}
            WHERE fingerprint = ? AND archived_at IS NULL RETURNING id, notified_at""",
        *(text, task_id, run_id, now, subject),
    )
    if row is None:
        return None
    item_id: int = row["id"]
    if now - row["notified_at"] >= DAY:
        db.execute("UPDATE inbox SET notified_at = ? WHERE id = ?", now, item_id)
        outbox.add_item(db, item_id, now)
    return item_id


def archive(db: Database, item_id: int, now: int) -> None:
    db.execute("UPDATE inbox SET archived_at = ? WHERE id = ? AND archived_at IS NULL", now, item_id)


def archive_subject(db: Database, subject: str, now: int) -> None:
    db.execute("UPDATE inbox SET archived_at = ? WHERE fingerprint = ? AND archived_at IS NULL", now, subject)


def archive_misses(db: Database, run_id: int, now: int) -> None:
    db.execute(
        "UPDATE inbox SET archived_at = ? WHERE run_id = ? AND kind = 'missed' AND count = 1 AND archived_at IS NULL",
        *(now, run_id),
    )


def _item(row: Row) -> Item:
    return Item(
        id=f"i{row['id']}",
        kind=row["kind"],
        task=row["task"],
        run=row["run_id"],
        reason=row["reason"],
        text=row["text"],
        count=row["count"],
        created_at=moment(row["created_at"]),
        updated_at=moment(row["updated_at"]),
        archived=row["archived_at"] is not None,
        request=row["request"] and msgspec.json.decode(row["request"], type=Request),
        deadline=moment(row["deadline"]),
        decision=row["decision"],
        decided_by=row["decided_by"],
    )


def _where(db: Database, condition: str, *values: object) -> list[Item]:
    return [_item(row) for row in db.rows(f"{_SELECT} WHERE {condition}", *values)]


def get(db: Database, item_id: int) -> Item:
    found = _where(db, "i.id = ?", item_id)
    if not found:
        raise NotFoundError(f"There is no inbox item i{item_id}. `rotina inbox --all` shows those there are.")
    return found[0]


def newest(db: Database, *, archived_too: bool, most: int) -> list[Item]:
    """Those that wait for an answer first, however old."""
    waiting = [item for item in undecided(db) if archived_too or not item.archived]
    shown = "1 = 1" if archived_too else "i.archived_at IS NULL"
    rest = _where(db, f"{shown} ORDER BY i.serial DESC LIMIT ?", most + len(waiting))
    return (waiting + [item for item in rest if not item.awaits_answer])[:most]


def undecided(db: Database) -> list[Item]:
    return _where(db, "i.id IN (SELECT item_id FROM approvals WHERE decision IS NULL) ORDER BY i.id")


def of_run(db: Database, run_id: int) -> list[Item]:
    return _where(db, "i.run_id = ? ORDER BY i.id", run_id)


def after(db: Database, task_id: int, serial: int) -> list[Item]:
    return _where(db, "i.task_id = ? AND i.serial > ? ORDER BY i.serial", task_id, serial)


def last_serial(db: Database) -> int:
    return int(db.value("SELECT COALESCE(MAX(serial), 0) FROM inbox"))


def count_open(db: Database) -> int:
    return int(db.value("SELECT COUNT(*) FROM inbox WHERE archived_at IS NULL"))


def archive_all_answered(db: Database, now: int) -> int:
    archived = db.rows(
        """UPDATE inbox SET archived_at = ? WHERE archived_at IS NULL
           AND id NOT IN (SELECT item_id FROM approvals WHERE decision IS NULL) RETURNING id""",
        now,
    )
    return len(archived)


def last_report(db: Database, task_id: int) -> list[Item]:
    """The task's items from the last transaction that gave it any."""
    latest = db.value("SELECT updated_at FROM inbox WHERE task_id = ? ORDER BY serial DESC LIMIT 1", task_id)
    return _where(db, "i.task_id = ? AND i.updated_at = ? ORDER BY i.serial", task_id, latest) if latest else []


def prune(db: Database, cutoff: int) -> None:
    """Delete what was archived before `cutoff` and belongs to no run. A run's items go with the run."""
    doomed = """SELECT id FROM inbox WHERE run_id IS NULL AND archived_at < ?
                AND id NOT IN (SELECT item_id FROM approvals)"""
    db.execute(f"DELETE FROM outbox WHERE item_id IN ({doomed})", cutoff)
    db.execute(f"DELETE FROM inbox WHERE id IN ({doomed})", cutoff)
