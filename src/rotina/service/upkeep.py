"""Spending, backups and pruning."""

import os

from rotina.ledger import events, history, inbox, spend, tasks
from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import DAY, day_of, to_datetime
from rotina.model.quantities import parse_duration
from rotina.model.records import Spend
from rotina.service.context import Context

# Small enough that the scheduler never waits long for its turn.
_PRUNED_AT_ONCE = 2000


def usage(context: Context, name: str | None = None, *, days: int = 30) -> list[Spend]:
    if not 1 <= days <= 10_000:
        raise InvalidError(f"Cannot show {days} days. Ask for 1 to 10,000.")
    task_id = tasks.named(context.db, name, or_deleted=True).id if name else None
    return spend.since(context.db, day_of(context.now() - (days - 1) * DAY, context.db.zone), task_id)


def back_up(context: Context, destination: str | None = None) -> str:
    """Copy the ledger, whole and consistent, while it is in use. Returns the copy's path."""
    path = context.resolve(destination) if destination else context.home.path("backups")
    try:
        if not destination:
            os.makedirs(path, 0o700, exist_ok=True)
        if os.path.isdir(path):
            path = os.path.join(path, f"ledger-{to_datetime(context.now()):%Y-%m-%d-%H%M%S-%f}"[:-3] + ".db")
        if os.path.lexists(path):
            raise RefusedError(f"{path} already exists, and a backup replaces nothing. Give another name.")
        context.db.back_up(path)
    except OSError as error:
        raise RefusedError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def prune(context: Context, older_than: str) -> int:
    """Delete old runs with their output, archived items and events. Returns how many runs."""
    db, cutoff, total = context.db, context.now() - parse_duration(older_than), 0
    while True:
        with db.write():
            pruned = history.prune(db, cutoff, _PRUNED_AT_ONCE)
        total += pruned
        if pruned < _PRUNED_AT_ONCE:
            break
    with db.write():
        inbox.prune(db, cutoff)
        events.prune(db, cutoff)
    return total
