"""Requests that wait for a person. Each is decided once."""

from typing import Literal

import msgspec
from msgspec import Struct

from rotina.ledger import inbox
from rotina.ledger.database import Database
from rotina.model.permissions import Request

Ruling = Literal["allowed", "denied", "expired", "void"]


class Approval(Struct):
    item_id: int
    task_id: int
    run_id: int | None
    definition_id: int | None
    fingerprint: str | None
    deadline: int | None
    decision: Ruling | None
    answer: str | None
    decided_by: str | None


def get(db: Database, item_id: int) -> Approval | None:
    row = db.row(f"SELECT {', '.join(Approval.__struct_fields__)} FROM approvals WHERE item_id = ?", item_id)
    return Approval(*row) if row else None


def open_request(
    db: Database,
    item_id: int,
    task_id: int,
    run_id: int,
    request: Request,
    fingerprint: str,
    now: int,
    deadline: int,
) -> None:
    db.execute(
        """INSERT INTO approvals (item_id, task_id, run_id, request, fingerprint, asked_at, deadline)
           VALUES (?, ?, ?, ?, ?, ?, ?)""",
        *(item_id, task_id, run_id, msgspec.json.encode(request).decode(), fingerprint, now, deadline),
    )


def open_definition(db: Database, item_id: int, task_id: int, definition_id: int, now: int) -> None:
    db.execute(
        "INSERT INTO approvals (item_id, task_id, definition_id, asked_at) VALUES (?, ?, ?, ?)",
        *(item_id, task_id, definition_id, now),
    )


def decide(db: Database, item_id: int, ruling: Ruling, answer: str | None, person: str, now: int) -> None:
    _close(db, ruling, answer, person, now, "item_id = ?", item_id)


def expire(db: Database, now: int) -> None:
    _close(db, "expired", None, None, now, "deadline <= ?", now)


def void_requests(db: Database, task_id: int, now: int) -> None:
    _close(db, "void", None, None, now, "task_id = ? AND run_id IS NOT NULL", task_id)


def void_definitions(db: Database, task_id: int, now: int) -> None:
    _close(db, "void", None, None, now, "task_id = ? AND definition_id IS NOT NULL", task_id)


def _close(
    db: Database, ruling: Ruling, answer: str | None, person: str | None, now: int, condition: str, value: int
) -> None:
    closed = db.column(
        f"""UPDATE approvals SET decision = ?, answer = ?, decided_by = ?, decided_at = ?
            WHERE decision IS NULL AND {condition} RETURNING item_id""",
        *(ruling, answer, person, now, value),
    )
    for item_id in closed:
        inbox.archive(db, item_id, now)


def earliest_deadline(db: Database) -> int | None:
    soonest: int | None = db.value("SELECT MIN(deadline) FROM approvals WHERE decision IS NULL")
    return soonest


def awaited_definition(db: Database, task_id: int) -> int | None:
    """The item by which a person approves the task's definition."""
    sql = "SELECT item_id FROM approvals WHERE decision IS NULL AND task_id = ? AND definition_id IS NOT NULL"
    item_id: int | None = db.value(sql, task_id)
    return item_id


def grant(db: Database, task_id: int, fingerprint: str) -> None:
    db.execute("INSERT INTO grants (task_id, fingerprint) VALUES (?, ?) ON CONFLICT DO NOTHING", task_id, fingerprint)


def is_granted(db: Database, task_id: int, fingerprint: str) -> bool:
    return bool(db.value("SELECT 1 FROM grants WHERE task_id = ? AND fingerprint = ?", task_id, fingerprint))


def count_grants(db: Database, task_id: int) -> int:
    return int(db.value("SELECT COUNT(*) FROM grants WHERE task_id = ?", task_id))


def revoke_grants(db: Database, task_id: int) -> None:
    db.execute("DELETE FROM grants WHERE task_id = ?", task_id)
