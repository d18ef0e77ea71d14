"""worker, release and team."""

import click

from rotina.cli import display
from rotina.cli.common import json_option
from rotina.home import Home
from rotina.model.quantities import counted
from rotina.service import scheduler
from rotina.service import team as service
from rotina.service.context import Context


@click.command()
@click.option("--label", "labels", multiple=True, metavar="LABEL", help="Run tasks with --runs-on LABEL. Repeatable.")
def worker(labels: tuple[str, ...]) -> None:
    """Be one of a team's schedulers, in the foreground.

    ROTINA_DATABASE_URL names the team's PostgreSQL database, which the first worker sets up. This home remembers
    the URL and the labels, for `serve`, `service` and every other command.

    Whoever can write to that database can run any command on this machine, as this user.
    """
    context = service.open_worker(Home.find(), labels)
    scheduler.serve(context, list(dict.fromkeys(labels)))


@click.command()
@click.argument("run")
@json_option
def release(run: str, as_json: bool) -> None:
    """Free the task and project of a run whose machine has gone silent.

    Make sure first that the machine is really off: if it is only cut off, the next run may overlap this one.
    """
    released = service.release(Context.open(), run)
    if as_json:
        display.print_json(released)
    else:
        display.say(f"Released run {released.id}, so '{released.task}' can run again.")


@click.group()
def team() -> None:
    """Move from one machine to a shared ledger."""


@team.command()
@json_option
def move(as_json: bool) -> None:
    """Move this home's ledger, whole, into the empty database at ROTINA_DATABASE_URL.

    Its tasks stay on this machine. A copy of the old ledger is kept, which can be read and no longer changed.
    """
    moved = service.move(Home.find())
    if as_json:
        display.print_json(moved)
        return
    what = f"{counted(moved.rows['tasks'], 'task')} and {counted(moved.rows['runs'], 'run')}"
    display.say(f"Moved the ledger to {moved.ledger}, with {what}. This machine is {moved.host} there.")
    display.say(f"The old ledger is kept, read-only, at {moved.old_ledger}")
    display.say("Start the scheduler again with `rotina service start`, or with `rotina worker --label LABEL`.")
    display.warn(service.WARNING)
