"""run, stop, history and log."""

import sys

import click

from rotina.cli import display
from rotina.cli.common import TASK, count_option, ensure_scheduler, json_option, warn_if_nothing_runs
from rotina.cli.watching import show_ending, show_entry, watch
from rotina.model.quantities import counted
from rotina.model.records import Run
from rotina.model.transcript import Entry
from rotina.service import runs
from rotina.service.context import Context

detach_option = click.option("--detach", is_flag=True, help="Return at once, and leave the run to the scheduler.")


@click.command()
@click.argument("name", type=TASK)
@detach_option
@json_option
def run(name: str, detach: bool, as_json: bool) -> None:
    """Run a task now, as the schedule would, and show it as it goes.

    Exits 0 only if the run succeeded. It moves neither the next time nor the limit. Ctrl-C stops it.
    """
    context = Context.open()
    if not detach:
        runs.check_startable(context, name)
    see_off(context, runs.start(context, name), detach=detach, as_json=as_json)


def see_off(context: Context, queued: Run, *, detach: bool, as_json: bool) -> None:
    ensure_scheduler(context)
    if not detach:
        watch(context, queued, as_json=as_json)
    elif as_json:
        display.print_json(queued)
    else:
        display.say(f"Queued run {queued.id}. Follow it with `rotina log {queued.id} -f`.")


@click.command()
@click.argument("name", type=TASK)
@json_option
def stop(name: str, as_json: bool) -> None:
    """End a task's active run. The schedule is left alone."""
    context = Context.open()
    stopped = runs.stop(context, name)
    if as_json:
        display.print_json(stopped)
    elif not stopped.is_active:
        display.say(f"Run {stopped.id} of {name} has ended: {stopped.state}.")
    if stopped.is_active:
        display.warn(f"Run {stopped.id} is marked to stop, but no scheduler has confirmed its end yet.")
        ensure_scheduler(context)
        sys.exit(1)


@click.command()
@click.argument("name", type=TASK, required=False)
@click.option("--problems", is_flag=True, help="Only what needs a look.")
@count_option(50, "runs")
@json_option
def history(name: str | None, problems: bool, most: int, as_json: bool) -> None:
    """Show the receipts, newest first."""
    context = Context.open()
    found = runs.recent(context, name, problems=problems, most=most)
    if as_json:
        display.print_json(found)
    elif found:
        display.table(["run", "task", "when", "trigger", "state", "summary"], map(_row, found))
    else:
        display.say("No problems." if problems else "No runs yet.")
    warn_if_nothing_runs(context)


def _row(run: Run) -> list[display.Cell]:
    detail = counted(run.occurrences, "run") if run.occurrences > 1 else run.reason
    is_flawed = run.problem and run.state == "succeeded"
    return [
        str(run.id),
        run.task,
        display.when(run.started_at or run.last_due_at or run.queued_at),
        run.trigger,
        ("succeeded (problem)", "yellow") if is_flawed else display.state(run.state, detail),
        display.one_line(run.summary),
    ]


@click.command()
@click.argument("run_id", metavar="RUN", type=TASK)
@click.option("-f", "--follow", is_flag=True, help="Go on showing it until the run ends.")
@json_option
def log(run_id: str, follow: bool, as_json: bool) -> None:
    """Show a run's output, or its conversation with the tool calls.

    RUN is a run's id, or a task's name for its latest run.
    """
    context = Context.open()
    found = runs.named_or_numbered(context, run_id)
    if as_json:
        if follow:
            runs.wait(context, found.id)
        display.print_json(runs.log(context, found.id))
        return
    for news in runs.follow(context, found.id) if follow else runs.log(context, found.id):
        if isinstance(news, Entry):
            show_entry(news)
        else:
            display.warn(f"The run is waiting for your answer to {news.id}. See `rotina inbox`.")
    show_ending(runs.get(context, found.id))
