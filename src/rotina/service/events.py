"""Emitting events, and reading what became of them."""

from rotina.ledger import events, tasks
from rotina.model.errors import InvalidError
from rotina.model.limits import check_depth
from rotina.model.records import Event, to_json
from rotina.scheduler.events import publish
from rotina.service.context import Context

_LONGEST_NAME = 200


def emit(context: Context, name: str, data: object = None, *, event_id: str | None = None) -> Event:
    """Start the tasks with `--on event:NAME`. An id seen before for that name starts nothing."""
    name = name.strip().removeprefix("event:")
    for what, text in (("name", name), ("id", event_id)):
        if text is not None and not (0 < len(text) <= _LONGEST_NAME and text.isprintable()):
            raise InvalidError(f"An event's {what} is 1 to {_LONGEST_NAME} printable characters.")
    try:
        check_depth("The event", to_json(data).decode())
    except (TypeError, AttributeError, RecursionError, UnicodeError):
        raise InvalidError("The event's data cannot be written as JSON. Use plain values.") from None
    with context.write() as now:
        number = publish(context.db, f"event:{name}", data, now, key=event_id, parent_run_id=context.calling_run)
        return events.get(context.db, number)


def recent(context: Context, name: str | None = None, *, most: int = 20) -> list[Event]:
    task_id = tasks.named(context.db, name, or_deleted=True).id if name else None
    return events.recent(context.db, task_id, most)
