"""The worktrees that runs have made, and each task's last push."""

from typing import Literal

import msgspec
from msgspec import Struct

from rotina.ledger.database import Database
from rotina.worktrees.publish import Push
from rotina.worktrees.repository import Base
from rotina.worktrees.worktree import Worktree

# An idle one is unchanged and waits for its heartbeat's next run. Of a kept one only the branch is left.
WorktreeState = Literal["in-use", "idle", "changed", "kept"]


class StoredWorktree(Struct, kw_only=True):
    worktree: Worktree
    environment: dict[str, str]  # for git, once the run is over
    task_id: int
    run_id: int  # the latest to work in it
    created_at: int
    state: WorktreeState = "in-use"
    base: Base | None = None
    disposable: bool = True  # half made or half removed: whatever is on disk is nobody's work
    kept: str | None = None  # the commit at which a person asked to keep the branch
    changes: str = ""  # as last reported, in words
    signature: str = ""
    published: str | None = None


def save(db: Database, stored: StoredWorktree) -> None:
    db.execute(
        """INSERT INTO worktrees (host, path, task_id, run_id, state, body, created_at)
           VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (host, path)
           DO UPDATE SET run_id = excluded.run_id, state = excluded.state, body = excluded.body""",
        *(db.host, stored.worktree.folder, stored.task_id, stored.run_id, stored.state),
        *(msgspec.json.encode(stored).decode(), stored.created_at),
    )


def forget(db: Database, stored: StoredWorktree) -> None:
    db.execute("DELETE FROM worktrees WHERE host = ? AND path = ?", db.host, stored.worktree.folder)


def _where(db: Database, condition: str, *values: object) -> list[StoredWorktree]:
    sql = f"SELECT body FROM worktrees w WHERE host = ? AND {condition} ORDER BY run_id"
    return [msgspec.json.decode(body, type=StoredWorktree) for body in db.column(sql, db.host, *values)]


def at(db: Database, folder: str) -> StoredWorktree | None:
    return next(iter(_where(db, "path = ?", folder)), None)


def used_by(db: Database, run_id: int) -> StoredWorktree | None:
    return next(iter(_where(db, "state IN ('in-use', 'changed') AND run_id = ?", run_id)), None)


def on_disk(db: Database) -> list[StoredWorktree]:
    return _where(db, "state <> 'kept'")


def abandoned(db: Database) -> list[StoredWorktree]:
    """The idle ones that no heartbeat will come back to."""
    return _where(
        db,
        """state = 'idle' AND EXISTS (SELECT 1 FROM runs WHERE id = w.run_id AND finished_at IS NOT NULL)
           AND NOT EXISTS (SELECT 1 FROM tasks t WHERE t.id = w.task_id AND t.folder = w.path
                           AND t.state IN ('active', 'paused'))""",
    )


def run_at_work(db: Database, stored: StoredWorktree) -> int | None:
    """Also a run that works in place, with the worktree for its project."""
    run_id: int | None = db.value(
        "SELECT id FROM runs WHERE finished_at IS NULL AND host = ? AND (folder = ? OR id = ?)",
        *(db.host, stored.worktree.folder, stored.run_id),
    )
    return run_id


def notices(db: Database, stored: StoredWorktree) -> list[int]:
    """The open inbox items that tell of it."""
    found = db.rows("SELECT id, text FROM inbox WHERE archived_at IS NULL AND kind = 'notice'")
    return [item_id for item_id, text in found if f" {stored.worktree.top}: " in text]


def last_push(db: Database, task_id: int) -> Push | None:
    body = db.value("SELECT body FROM pushes WHERE task_id = ?", task_id)
    return msgspec.json.decode(body, type=Push) if body else None


def record_push(db: Database, task_id: int, push: Push) -> None:
    db.execute(
        "INSERT INTO pushes (task_id, body) VALUES (?, ?) ON CONFLICT (task_id) DO UPDATE SET body = excluded.body",
        *(task_id, msgspec.json.encode(push).decode()),
    )
