"""status and serve."""

import sys

import click

from rotina.cli import display
from rotina.cli.common import json_option, warn_if_nothing_runs
from rotina.model.records import Status
from rotina.service import scheduler
from rotina.service.context import Context


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Say whether the scheduler is ticking, and what is going on.

    Exits 1 when there are active tasks and no scheduler is ticking.
    """
    context = Context.open()
    found = scheduler.status(context)
    if as_json:
        display.print_json(found)
    else:
        _show(found)
    if not found.healthy:
        warn_if_nothing_runs(context)
        sys.exit(1)


def _show(found: Status) -> None:
    colour = "green" if found.scheduler == "running" else None if found.healthy else "red"
    process = f" (process {found.pid})" if found.pid else ""
    click.echo(f"The scheduler is {display.paint(found.scheduler, colour, bold=True)}{process}.")
    holds = [f"{hold.agent} ({hold.reason}), tried again {display.relative(hold.until)}" for hold in found.holds]
    display.fields(
        [
            ("last tick", display.when(found.ticked_at)),
            ("tasks", f"{found.active_tasks:,} active"),
            ("runs", f"{found.running} running, {found.waiting} waiting, {found.queued:,} queued"),
            ("next run", display.when(found.next_run)),
            ("inbox", f"{found.inbox:,} open"),
            ("held", "\n".join(holds)),
            ("after a reboot", "its service starts it" if found.service_installed else "nothing starts it"),
            ("home", found.home),
        ]
    )
    if found.workers:
        display.say()
        rows: list[list[display.Cell]] = [
            [
                worker.host,
                display.state(worker.state),
                " ".join(worker.labels),
                display.when(worker.ticked_at),
            ]
            for worker in found.workers
        ]
        display.table(["worker", "state", "labels", "last tick"], rows)


@click.command()
def serve() -> None:
    """Be the scheduler, in the foreground.

    SIGTERM or Ctrl-C lets started runs finish for a while, and a second one ends them at once.
    """
    scheduler.serve(Context.open())
