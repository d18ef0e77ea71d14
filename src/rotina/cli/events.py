"""emit and events."""

import sys

import click

from rotina.cli import display
from rotina.cli.common import TASK, count_option, ensure_scheduler, json_option
from rotina.model.limits import MAX_TEXT_BYTES, parse_json
from rotina.model.quantities import counted
from rotina.model.records import Delivery, Event, to_json
from rotina.service import events
from rotina.service.context import Context

_OUTCOMES = {
    "pending": "will start",
    "kept": "gets it with its next run",
    "filtered": "is not started (outside its filter)",
    "paused": "is not started (not active)",
    "own": "is not started (its own doing)",
    "too-deep": "is not started (the chain is too deep)",
}


@click.command()
@click.argument("name")
@click.option("--id", "event_id", metavar="ID", help="An id seen before for this name starts nothing.")
@click.option("--data", metavar="JSON", help="Handed to the action, and matched by --filter. - reads standard input.")
@json_option
def emit(name: str, event_id: str | None, data: str | None, as_json: bool) -> None:
    """Start the tasks that have --on event:NAME."""
    if data == "-":
        data = sys.stdin.buffer.read(MAX_TEXT_BYTES + 4).decode("utf-8-sig", "surrogateescape")
    context = Context.open()
    event = events.emit(context, name, None if data is None else parse_json("--data", data), event_id=event_id)
    if as_json:
        display.print_json(event)
    elif event.replays:
        display.say(f"Event {event.id} was seen before, so nothing is started.")
    else:
        display.say(f"Event {event.id}: {_fate(event)}.")
    ensure_scheduler(context)


@click.command("events")
@click.argument("name", type=TASK, required=False)
@count_option(50, "events")
@json_option
def list_events(name: str | None, most: int, as_json: bool) -> None:
    """Show events, newest first, and what each started or why it did not."""
    found = events.recent(Context.open(), name, most=most)
    if as_json:
        display.print_json(found)
    elif found:
        display.table(["event", "id", "when", "outcome", "data"], map(_row, found))
    else:
        display.say("No events yet.")


def _row(event: Event) -> list[display.Cell]:
    replays = f"; {counted(event.replays, 'replay')} ignored" if event.replays else ""
    data = "" if event.data is None else display.one_line(to_json(event.data).decode())
    return [event.name, event.id, display.when(event.at), _fate(event) + replays, data]


def _fate(event: Event) -> str:
    return "; ".join(map(_delivery, event.deliveries)) or "no task listens to it"


def _delivery(delivery: Delivery) -> str:
    return f"{delivery.task} {_OUTCOMES.get(delivery.outcome) or f'took it in run {delivery.run}'}"
