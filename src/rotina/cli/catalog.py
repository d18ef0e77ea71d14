"""list, show and next."""

import click

from rotina.cli import display
from rotina.cli.common import TASK, count_option, json_option, warn_if_nothing_runs
from rotina.model.definition import is_task_name
from rotina.model.instants import wall_clock
from rotina.model.records import Task, TaskDetail
from rotina.model.text import visible
from rotina.service import catalog
from rotina.service.context import Context


@click.command("list")
@json_option
def list_tasks(as_json: bool) -> None:
    """List the tasks and when each runs next."""
    context = Context.open()
    tasks = catalog.every(context)
    if as_json:
        display.print_json(tasks)
    elif tasks:
        display.table(["name", "state", "schedule", "next", "last"], map(_row, tasks))
        for task in tasks:
            display.warn(task.attention and f"{task.name}: {task.attention}")
    else:
        display.say('No tasks yet. Try: rotina add disk --when "daily at 9" --command "df -h"')
    warn_if_nothing_runs(context)


def _row(task: Task) -> list[display.Cell]:
    return [
        task.name,
        ("needs attention", "yellow") if task.needs_attention else display.state(task.state),
        f"{task.schedule} ({task.used} of {task.limit})" if task.limit else task.schedule,
        display.when(task.next_run),
        display.state(task.active_state or task.last_state or "-"),
    ]


@click.command()
@click.argument("name", type=TASK)
@json_option
def show(name: str, as_json: bool) -> None:
    """Show all about one task."""
    context = Context.open()
    show_task(catalog.show(context, name), as_json=as_json, whole=True)
    warn_if_nothing_runs(context)


def show_task(task: TaskDetail, *, as_json: bool, verb: str = "", hint: str = "", whole: bool = False) -> None:
    """What `add`, `edit` and `show` print."""
    if as_json:
        display.print_json(task)
    else:
        click.echo(f"{verb} {display.paint(task.name, bold=True)}: {visible(task.schedule)}".lstrip())
        upcoming = [f"{display.exact(each)} ({display.relative(each)})" for each in task.upcoming]
        ends = [
            task.limit and f"after {task.limit} ({task.used} used)",
            task.until and display.exact(task.until),
        ]
        display.fields(
            [
                ("state", task.state if whole or task.state != "active" else None),
                ("next", "\n".join(upcoming)),
                ("ends", ", or ".join(each for each in ends if each)),
                ("agent", task.agent),
                ("conversation", task.thread),
                ("runs in", task.place),
                ("permissions", task.permissions),
                ("reports", task.reports),
                ("takes turns with", ", ".join(task.takes_turns_with)),
                *(_definition(task) if whole else []),
            ]
        )
        if verb and not task.needs_attention:
            display.say(hint or f"Try it now with `rotina run {task.name}`.")
    for note in [task.attention, *([] if whole else task.notes)]:
        display.warn(note)


def _definition(task: TaskDetail) -> list[tuple[str, str | None]]:
    options = [
        (
            f"--{option}",
            "\n".join(value) if isinstance(value, list) else "yes" if value is True else str(value),
        )
        for option, value in task.options.items()
    ]
    return [("last run", task.active_state or task.last_state), ("saved by", task.author), *options]


@click.command("next")
@click.argument("when", type=TASK, metavar="SCHEDULE|NAME")
@click.option("--tz", metavar="ZONE", help="Default: this computer's zone, or the task's.")
@click.option("--from", "since", metavar="ISO", help="Stands for now.")
@count_option(5, "runs")
@json_option
def next_runs(when: str, tz: str | None, since: str | None, most: int, as_json: bool) -> None:
    """Preview a schedule, or a task's."""
    context = Context.open() if is_task_name(when) else None
    words, moments = catalog.preview(context, when, now=wall_clock(), tz=tz, since=since, count=most)
    if as_json:
        display.print_json(moments)
        return
    display.say(words)
    for moment in moments:
        hint = "" if since or not display.is_terminal() else display.dim(f"  {display.relative(moment)}")
        click.echo(f"  {display.exact(moment)}{hint}")
