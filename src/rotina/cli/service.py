"""service: keeping a scheduler running."""

import click

from rotina.cli import display
from rotina.service import scheduler
from rotina.service.context import Context


@click.group()
def service() -> None:
    """Start and stop the scheduler, or have the system do it."""


@service.command()
def start() -> None:
    """Start the scheduler in the background."""
    display.say(f"The scheduler is running (process {scheduler.start(Context.open())}).")


@service.command()
@click.option("--drain", is_flag=True, help="Wait for started runs however long they take.")
def stop(drain: bool) -> None:
    """End the scheduler. Started runs get a while to finish."""
    was_running = scheduler.stop(Context.open(), drain=drain)
    display.say("The scheduler has stopped." if was_running else "No scheduler was running.")
