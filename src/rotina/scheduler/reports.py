"""What of a finished run reaches the inbox."""

from rotina.ledger import inbox
from rotina.ledger.database import Database
from rotina.ledger.tasks import StoredTask
from rotina.model.outcome import Outcome
from rotina.model.records import ItemKind

_QUIET = "Nothing to report."


def report(db: Database, task: StoredTask, outcome: Outcome, now: int, *, failure_is_told: bool) -> None:
    """`task` is as it stood before this run."""

    def post(kind: ItemKind, text: str, reason: str | None = None) -> None:
        inbox.post(db, kind, text, now, task_id=task.id, run_id=outcome.run_id, reason=reason)

    text = outcome.summary or _QUIET
    if outcome.next_step:
        text += f"\n\nNext step: {outcome.next_step}"
    for notice in outcome.notices:
        post("notice", notice)
    if outcome.state in ("failed", "interrupted"):
        if not failure_is_told:
            post("failure", text, outcome.reason)
        return
    if outcome.problems:
        post("finding", text, "problem")
    elif outcome.state == "succeeded" and _is_wanted(task, outcome):
        post("finding", text, "finished" if outcome.verdict == "finished" else None)
    if outcome.state == "succeeded" and task.failures and task.last_reason not in ("login", "usage-limit"):
        post(
            "notice",
            f"Recovered: it works again, after it had {task.last_state} ({task.last_reason}).",
            "recovered",
        )


def _is_wanted(task: StoredTask, outcome: Outcome) -> bool:
    if outcome.verdict == "finished" and task.definition.kind == "heartbeat":
        return True
    has_news = outcome.verdict != "nothing"
    match task.definition.options.report:
        case "always":
            return True
        case "problems":
            return False
        case "changes":
            had_news = task.last_state == "succeeded" and task.last_verdict != "nothing"
            return has_news != had_news or (has_news and outcome.summary != task.last_summary)
        case _:
            return has_news
