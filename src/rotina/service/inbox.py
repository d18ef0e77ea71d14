"""Reading the inbox, and answering what waits in it."""

from collections.abc import Sequence

from rotina.ledger import approvals, inbox, tasks
from rotina.ledger.approvals import Approval, Ruling
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.limits import check_size
from rotina.model.records import Item, item_number
from rotina.model.text import storable
from rotina.service.context import Context

_RULINGS = {
    "allowed": "was already answered",
    "denied": "was already denied",
    "expired": "was denied at its deadline",
    "void": "no longer needs an answer",
}


def items(context: Context, *, archived_too: bool = False, most: int = 200) -> list[Item]:
    if not 1 <= most < 2**62:
        raise InvalidError(f"Cannot show {most} items. Ask for 1 or more.")
    return inbox.newest(context.db, archived_too=archived_too, most=most)


def count_open(context: Context) -> int:
    return inbox.count_open(context.db)


def get(context: Context, item: str | int) -> Item:
    return inbox.get(context.db, item_number(item))


def archive(context: Context, chosen: Sequence[str | int]) -> list[Item]:
    """Archiving decides nothing: a request goes on waiting until its deadline."""
    with context.db.write():
        for item in chosen:
            inbox.archive(context.db, item_number(get(context, item).id), context.now())
    return [get(context, item) for item in chosen]


def archive_all(context: Context) -> int:
    """All but what waits for an answer."""
    with context.db.write():
        return inbox.archive_all_answered(context.db, context.now())


def approve(context: Context, item: str | int, *, always: bool = False) -> Item:
    """`always` answers the same request in advance from now on, for that task alone."""
    db = context.db
    with context.write() as now:
        if get(context, item).kind == "question":
            raise RefusedError(f"{item} is a question. Answer it with `rotina reply {item} TEXT`, or deny it.")
        approval = _decide(context, item, "allowed", None, now)
        task = tasks.get(db, approval.task_id)
        if approval.definition_id == task.definition_id:
            from rotina.service.tasks import pick_up

            tasks.set_approved(db, task, True)
            if task.state == "active":
                pick_up(context, task, now)
        elif always and approval.fingerprint:
            approvals.grant(db, task.id, approval.fingerprint)
    return get(context, item)


def deny(context: Context, item: str | int, why: str | None = None) -> Item:
    with context.write() as now:
        _decide(context, item, "denied", why, now)
    return get(context, item)


def reply(context: Context, item: str | int, text: str) -> Item:
    """Answer a question. To a request, a reply is a denial that tells the agent what to do instead."""
    if not text.strip():
        raise InvalidError("The reply is empty. Say something, or deny the item.")
    with context.write() as now:
        _decide(context, item, "allowed" if get(context, item).kind == "question" else "denied", text, now)
    return get(context, item)


def _decide(context: Context, typed: str | int, ruling: Ruling, answer: str | None, now: int) -> Approval:
    if context.by_agent or context.calling_run:
        raise RefusedError("Only a person answers an inbox item, and not from inside a run.")
    if answer:
        answer = storable(answer)
        check_size("The reply", len(answer.encode()))
    item = get(context, typed)
    approval = approvals.get(context.db, item_number(item.id))
    if approval is None:
        raise RefusedError(
            f"{item.id} is a {item.kind}, which takes no answer. `rotina archive {item.id}` puts it away."
        )
    is_late = approval.deadline is not None and approval.deadline <= now
    if decided := approval.decision or ("expired" if is_late else None):
        by = f" by {approval.decided_by}" if approval.decided_by else ""
        raise RefusedError(f"{item.id} {_RULINGS[decided]}{by}.")
    approvals.decide(context.db, approval.item_id, ruling, answer, context.user, now)
    return approval
