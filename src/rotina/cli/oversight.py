"""watchdog, doctor, verify and notify."""

import os
import sys
from collections.abc import Sequence
from typing import Any

import click

from rotina.cli import display
from rotina.cli.common import TASK, count_option, json_option
from rotina.home import Home
from rotina.model.errors import LedgerError
from rotina.model.quantities import counted
from rotina.oversight.records import Check, Sending
from rotina.service import oversight
from rotina.service.context import Context

_COLOURS = {
    **dict.fromkeys(["ok", "proved", "sent"], "green"),
    **dict.fromkeys(["warning", "unproved", "pending"], "yellow"),
    **dict.fromkeys(["problem", "failed"], "red"),
    "not-applicable": "bright_black",
}


@click.command()
@click.option("--deadline", default="1h", metavar="DURATION", help="How late is too late. Default: 1h.")
@click.option("--exchange", "exchanges", metavar="DIR", multiple=True, help="Also check this exchange, as its origin.")
@click.option("--consumer", metavar="NAME", help="Only this recipient's requests and receipts.")
@click.option("--when", metavar="SCHEDULE", help="When the consumer should poll, to check each receipt.")
@click.option("--tz", metavar="ZONE", help="The zone of --when. Default: this computer's.")
@json_option
def watchdog(as_json: bool, **options: Any) -> None:
    """Report what was due and has neither a result nor a live run.

    It needs no scheduler, notifies once about each occurrence, and exits 1 for as long as any is overdue.
    """
    from rotina.service.watchdog import watch, watch_without_ledger

    try:
        found = watch(Context.open(), **options)
    except LedgerError as error:
        found = watch_without_ledger(Home.find(), os.environ, error)
    if as_json:
        display.print_json(found.alarms)
    else:
        for alarm in found.alarms:
            display.say(f"{alarm.task}: {alarm.text}" if alarm.task else alarm.text)
        if not found.alarms:
            display.say("Nothing is overdue.")
    for note in found.notes:
        display.warn(note)
    sys.exit(1 if found.alarms else 0)


@click.command()
@click.argument("name", type=TASK, required=False)
@json_option
def doctor(name: str | None, as_json: bool) -> None:
    """Try what runs depend on, and give the fix for what is wrong.

    It calls no model and starts no task's action. Exits 1 if it finds a problem.
    """
    checks = oversight.doctor(Context.open(), name)
    problems, warnings = (sum(check.status == status for check in checks) for status in ("problem", "warning"))
    if as_json:
        display.print_json(checks)
    else:
        _show_checks([check for check in checks if name or not check.task or check.status != "ok"])
        tried = counted(len({check.task for check in checks if check.task}), "task")
        display.say(
            f"\nTried this machine and {tried}: {counted(problems, 'problem')}, {counted(warnings, 'warning')}."
        )
    sys.exit(1 if problems else 0)


def _show_checks(checks: Sequence[Check]) -> None:
    rows = []
    for check in checks:
        name = f"{check.task}: {check.check}" if check.task else check.check
        rows.append((check.status, name, f"{check.text}\nFix: {check.fix}" if check.fix else check.text))
    _show_judged(rows)


def _show_judged(rows: Sequence[tuple[str, str, str]]) -> None:
    """A status, a name and any number of lines, which a table would cut."""
    first, second = (max(len(row[column]) for row in rows) for column in (0, 1))
    for status, name, text in rows:
        lines = display.indented(text, " " * (first + second + 4)).lstrip()
        painted = display.paint(status.ljust(first), _COLOURS[status])
        click.echo(f"{painted}  {display.paint(name.ljust(second), bold=True)}  {lines}")


@click.command()
@click.argument("name", type=TASK)
@json_option
def verify(name: str, as_json: bool) -> None:
    """Show what has been proved of a task, in six layers.

    No layer proves another, and an edit voids the proofs that it touches. Exits 1 while any is unproved.
    """
    layers = oversight.verify(Context.open(), name)
    if as_json:
        display.print_json(layers)
    else:
        _show_judged([(layer.status, layer.layer, layer.evidence) for layer in layers])
    sys.exit(1 if any(layer.status == "unproved" for layer in layers) else 0)


@click.group()
def notify() -> None:
    """Try notifications, and see how they fared."""


@notify.command()
@click.argument("name", type=TASK, required=False)
@click.option("--url", "urls", metavar="URL", multiple=True, help="Try only this Apprise URL.")
@json_option
def test(name: str | None, urls: Sequence[str], as_json: bool) -> None:
    """Send a test message to every target, or to one task's. Exits 1 if any did not take it."""
    trials = oversight.try_notifying(Context.open(), name, urls)
    if as_json:
        display.print_json(trials)
    else:
        _show_judged(
            [
                ("sent" if each.sent else "failed", each.target, f"From {each.source}. {each.error or ''}".strip())
                for each in trials
            ]
        )
    sys.exit(0 if all(trial.sent for trial in trials) else 1)


@notify.command()
@count_option(20, "deliveries")
@json_option
def status(most: int, as_json: bool) -> None:
    """Show the latest notifications and pings, for each target."""
    found = oversight.deliveries(Context.open(), most=most)
    if as_json:
        display.print_json(found)
    elif found:
        display.table(["what", "task", "target", "state", "tries", "when", "error"], map(_row, found))
    else:
        display.say("Nothing has been sent yet. `rotina notify test` tries the targets.")


def _row(sending: Sending) -> list[display.Cell]:
    return [
        sending.item or f"run {sending.run} {sending.signal}",
        sending.task or "-",
        sending.target,
        (sending.state, _COLOURS[sending.state]),
        str(sending.attempts),
        display.when(sending.next_try or sending.ended_at),
        display.one_line(sending.error),
    ]


@notify.command()
@json_option
def retry(as_json: bool) -> None:
    """Try the notifications that have failed again, now."""
    count = oversight.retry_deliveries(Context.open())
    if as_json:
        display.print_json({"retried": count})
    else:
        display.say(f"Tried {counted(count, 'notification')} again. `rotina notify status` shows how they stand.")
