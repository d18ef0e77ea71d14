"""Agents that are out of quota or logged out on a machine."""

from msgspec import Struct

from rotina.ledger.database import Database


class StoredHold(Struct):
    agent: str
    reason: str
    next_try: int


def here(db: Database) -> dict[str, StoredHold]:
    rows = db.rows("SELECT agent, reason, next_try FROM holds WHERE host = ?", db.host)
    return {row[0]: StoredHold(*row) for row in rows}


def place(db: Database, agent: str, reason: str, now: int, next_try: int) -> None:
    db.execute(
        """INSERT INTO holds (host, agent, reason, since, next_try) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (host, agent) DO UPDATE
           SET reason = excluded.reason, since = excluded.since, next_try = excluded.next_try""",
        *(db.host, agent, reason, now, next_try),
    )


def lift(db: Database, agent: str) -> str | None:
    """Returns why it was held, if it was."""
    reason: str | None = db.value("DELETE FROM holds WHERE host = ? AND agent = ? RETURNING reason", db.host, agent)
    return reason
