"""service: keeping a scheduler running."""

from collections.abc import Sequence

import click

from rotina.cli import display
from rotina.cli.common import json_option
from rotina.service import installation, scheduler
from rotina.service.context import Context


@click.group()
def service() -> None:
    """Start and stop the scheduler, or have the system do it."""


@service.command()
@click.option("--web", is_flag=True, help="Also keep the web page up.")
@click.option("--deadline", metavar="DURATION", help="The watchdog's deadline. Default: 1h.")
@click.option("--exchange", "exchanges", metavar="DIR", multiple=True, help="Have the watchdog look at this too.")
@click.option("--manager", type=click.Choice(["systemd", "launchd"]), help="Default: this system's.")
@click.option("--no-start", is_flag=True, help="Only write the files; they take effect at the next login.")
@json_option
def install(
    web: bool,
    deadline: str | None,
    exchanges: Sequence[str],
    manager: str | None,
    no_start: bool,
    as_json: bool,
) -> None:
    """Have systemd or launchd run the scheduler and, apart from it, the watchdog.

    Installing again replaces the earlier units and their options.
    """
    done = installation.install(
        Context.open(),
        web=web,
        deadline=deadline,
        exchanges=exchanges,
        manager_name=manager,
        start=not no_start,
    )
    if as_json:
        display.print_json(done)
    else:
        display.say(f"{'Installed and started' if done.started else 'Installed'} with {done.manager}:")
        click.echo(display.indented("\n".join(done.files)))
    for note in done.notes:
        display.warn(note)


@service.command()
@json_option
def uninstall(as_json: bool) -> None:
    """Stop the service and remove its units. Tasks and history stay."""
    removed = installation.uninstall(Context.open())
    if as_json:
        display.print_json(removed)
    elif removed:
        display.say("Removed the service. Nothing brings the scheduler back after a reboot now.")
    else:
        display.say("No service was installed.")


@service.command()
def start() -> None:
    """Start the scheduler: through its service if there is one, else in the background."""
    display.say(f"The scheduler is running (process {scheduler.start(Context.open())}).")


@service.command()
@click.option("--drain", is_flag=True, help="Wait for started runs however long they take.")
def stop(drain: bool) -> None:
    """End the scheduler. Started runs get a while to finish."""
    was_running = installation.stop(Context.open(), drain=drain)
    display.say("The scheduler has stopped." if was_running else "No scheduler was running.")
