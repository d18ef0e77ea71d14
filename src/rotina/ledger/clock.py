"""The latest time that the ledger has seen, by which a clock that was put back is noticed."""

from rotina.ledger.database import Database


def advance(db: Database, now: int) -> int:
    """Note the time, and return how far it is behind the latest."""
    if db.rows("UPDATE clock SET latest = ? WHERE latest <= ? RETURNING latest", now, now):
        return 0
    return int(db.value("SELECT latest FROM clock")) - now


def rewind(db: Database, now: int) -> None:
    """After the clock was put back, what was set by the wrong one must not wait for it to come round."""
    db.execute("UPDATE clock SET latest = ?", now)
    db.execute("UPDATE holds SET since = ?, next_try = ? WHERE since > ?", now, now, now)
    db.execute("UPDATE outbox SET next_try = ? WHERE state = 'pending' AND next_try > ?", now, now)
    db.execute("UPDATE inbox SET notified_at = ? WHERE archived_at IS NULL AND notified_at > ?", now, now)
    db.execute(
        "UPDATE approvals SET deadline = deadline - asked_at + ?, asked_at = ? WHERE decision IS NULL AND asked_at > ?",
        *(now, now, now),
    )
