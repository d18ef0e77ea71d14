"""add, edit, pause, resume and delete."""

from collections.abc import Sequence
from typing import Any

import click

from rotina.cli import display
from rotina.cli.catalog import show_task
from rotina.cli.common import TASK, ensure_scheduler, json_option
from rotina.cli.task_options import TaskCommand, given
from rotina.model.records import Task
from rotina.service import tasks
from rotina.service.context import Context


@click.command(cls=TaskCommand)
@click.argument("name")
@click.option("--template", metavar="NAME", help="Start from one of `rotina templates`.")
@click.option("--set", "settings", metavar="KEY=VALUE", multiple=True, help="Fill in a template's placeholder.")
@json_option
def add(name: str, template: str | None, settings: Sequence[str], as_json: bool, **flags: Any) -> None:
    """Add a task. It needs only --when, and --prompt or --command.

    With neither --when nor --on, it runs only by hand.
    """
    options = given(flags)
    if template:
        from rotina.service.taskfiles import from_template

        options = from_template(template, settings, options)
    elif settings:
        raise click.UsageError("--set fills in a template. Name one with --template.")
    context = Context.open()
    show_task(tasks.add(context, name, options), as_json=as_json, verb="Added")
    ensure_scheduler(context)


@click.command(cls=TaskCommand)
@click.argument("name", type=TASK)
@click.option("--unset", metavar="OPTION", multiple=True, help="Put an option back to its default. Repeatable.")
@click.option("--refresh-env", is_flag=True, help="Save this shell's PATH and other harmless variables again.")
@click.option("--forget-approvals", is_flag=True, help="Ask again about what was approved with --always.")
@json_option
def edit(
    name: str, unset: Sequence[str], refresh_env: bool, forget_approvals: bool, as_json: bool, **flags: Any
) -> None:
    """Change a task. Options that you leave out stay as they are.

    A repeatable option replaces the whole of its earlier list.
    """
    context = Context.open()
    changes = {**dict.fromkeys(unset), **given(flags)}
    task = tasks.edit(context, name, changes, refresh_environment=refresh_env, forget_approvals=forget_approvals)
    show_task(task, as_json=as_json, verb="Changed")
    ensure_scheduler(context)


@click.command()
@click.argument("names", type=TASK, nargs=-1, required=True, metavar="NAME...")
@json_option
def pause(names: Sequence[str], as_json: bool) -> None:
    """Hold future starts. A started run goes on."""
    _show_states(tasks.pause(Context.open(), names), as_json)


@click.command()
@click.argument("names", type=TASK, nargs=-1, metavar="[NAME]...")
@click.option("--all", "everything", is_flag=True, help="Every paused task.")
@json_option
def resume(names: Sequence[str], everything: bool, as_json: bool) -> None:
    """Let paused tasks run again, from their next time."""
    if bool(names) == everything:
        raise click.UsageError("Name the tasks to resume, or give --all.")
    context = Context.open()
    _show_states(tasks.resume(context, names or None), as_json)
    ensure_scheduler(context)


def _show_states(changed: list[Task], as_json: bool) -> None:
    if as_json:
        display.print_json(changed)
        return
    for task in changed:
        next_run = f" Next: {display.exact(task.next_run)}." if task.next_run else ""
        goes_on = f" Its run is still {task.active_state}." if task.active_state else ""
        display.say(f"{task.name} is {task.state}.{next_run}{goes_on}")
    if not changed:
        display.say("No task is paused.")


@click.command()
@click.argument("names", type=TASK, nargs=-1, required=True, metavar="NAME...")
@json_option
def delete(names: Sequence[str], as_json: bool) -> None:
    """End future starts. History and conversations are kept."""
    still_running = tasks.delete(Context.open(), names)
    if as_json:
        display.print_json([{"name": name, "state": "deleted"} for name in names])
    else:
        for name in names:
            display.say(f"Deleted {name}. `rotina history {name}` still shows its runs.")
    for name in still_running:
        display.warn(f"{name} has an active run, which goes on. `rotina stop {name}` ends it.")
