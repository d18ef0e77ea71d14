"""Exclusion: one row for each thing that only one run on a machine may have."""

from collections.abc import Iterable

from rotina.ledger.database import Database

SLOT = "slot:"
AGENT_SLOT = "agent-slot:"
PROJECT = "project:"
TEAM_PROJECT = "project:team:"  # as a task with --runs-on names it, on whichever worker
CONVERSATION = "conversation:"
TRIAL = "trial:"  # the one run that finds out whether a held agent works again
EVERYWHERE = "*"


def held(db: Database) -> dict[str, int]:
    """Run ids by resource."""
    sql = f"SELECT resource, run_id FROM claims WHERE host IN (?, '{EVERYWHERE}')"
    return {row[0]: row[1] for row in db.rows(sql, db.host)}


def take(db: Database, run_id: int, resources: Iterable[str]) -> None:
    db.execute_many(
        "INSERT INTO claims (host, resource, run_id) VALUES (?, ?, ?)",
        [(EVERYWHERE if resource.startswith(TEAM_PROJECT) else db.host, resource, run_id) for resource in resources],
    )


def release(db: Database, run_id: int, *kinds: str) -> None:
    """Give up the run's claims of these kinds, or else all of them."""
    for kind in kinds:
        db.execute("DELETE FROM claims WHERE run_id = ? AND resource LIKE ?", run_id, f"{kind}%")
    if not kinds:
        db.execute("DELETE FROM claims WHERE run_id = ?", run_id)
