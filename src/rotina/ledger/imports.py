"""Which task each job of another scheduler became."""

from rotina.ledger.database import Database


def living(db: Database) -> dict[str, tuple[str, str]]:
    """By origin: the task's name, and a digest of what the job said when it was imported."""
    rows = db.rows(
        "SELECT i.origin, t.name, i.digest FROM imports i JOIN tasks t ON t.id = i.task_id WHERE t.state <> 'deleted'"
    )
    return {origin: (name, digest) for origin, name, digest in rows}


def record(db: Database, origin: str, digest: str, task_id: int) -> None:
    db.execute(
        """INSERT INTO imports (origin, digest, task_id) VALUES (?, ?, ?)
           ON CONFLICT (origin) DO UPDATE SET digest = excluded.digest, task_id = excluded.task_id""",
        *(origin, digest, task_id),
    )
