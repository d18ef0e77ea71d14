"""Who set a task up, and the runs and follow-ups of a conversation."""

from rotina.ledger import tasks
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.definition import Definition


def first_author(db: Database, task_id: int) -> str:
    return str(db.value("SELECT author FROM definitions WHERE task_id = ? ORDER BY id LIMIT 1", task_id))


def was_approved(db: Database, task: StoredTask) -> bool:
    """Whether a person approved this very version for an agent."""
    sql = "SELECT 1 FROM approvals WHERE definition_id = ? AND decision = 'allowed'"
    return bool(db.value(sql, task.definition_id))


def run_in(db: Database, thread: str) -> int | None:
    """The run that is taking a turn in a conversation now."""
    run_id: int | None = db.value("SELECT id FROM runs WHERE finished_at IS NULL AND thread = ?", thread)
    return run_id


def last_to_work_in(db: Database, folder: str) -> Definition | None:
    """The definition of the latest run that had this folder on this machine."""
    sql = "SELECT definition_id FROM runs WHERE folder = ? AND host = ? ORDER BY id DESC LIMIT 1"
    definition_id = db.value(sql, folder, db.host)
    return tasks.definition_of(db, definition_id) if definition_id else None


def follow_ups(db: Database, task: StoredTask) -> list[StoredTask]:
    """The tasks that this one's runs gave rise to, however indirectly."""
    family = {task.id: task}
    for child in tasks.where(db, "t.id > ? AND t.payer_id = ? ORDER BY t.id", task.id, task.payer):
        if db.value("SELECT task_id FROM runs WHERE id = ?", child.parent_run_id) in family:
            family[child.id] = child
    return list(family.values())[1:]
