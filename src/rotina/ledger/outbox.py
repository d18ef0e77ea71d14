"""What must be sent somewhere. It is written with the thing that it tells of, and delivered apart."""

from typing import Literal

from rotina.ledger.database import Database

Signal = Literal["start", "success", "fail"]


def add_item(db: Database, item_id: int, now: int) -> None:
    db.execute("INSERT INTO outbox (item_id, created_at, next_try) VALUES (?, ?, ?)", item_id, now, now)


def add_ping(db: Database, run_id: int, signal: Signal, url: str, now: int) -> None:
    db.execute(
        "INSERT INTO outbox (run_id, signal, target, created_at, next_try) VALUES (?, ?, ?, ?, ?)",
        *(run_id, signal, url, now, now),
    )
