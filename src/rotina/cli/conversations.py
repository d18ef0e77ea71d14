"""follow-up, reply, open and wait."""

import os
import shlex
import sys
from typing import Any

import click

from rotina.cli import display
from rotina.cli.catalog import show_task
from rotina.cli.common import TASK, ensure_scheduler, json_option
from rotina.cli.inbox import show_decision, show_item
from rotina.cli.runs import detach_option, see_off
from rotina.cli.task_options import TaskCommand, given
from rotina.model.quantities import parse_duration
from rotina.model.records import Item
from rotina.service import conversations, runs
from rotina.service.context import Context


@click.command("follow-up", cls=TaskCommand, without=conversations.NOT_FOR_FOLLOW_UPS)
@click.argument("when")
@click.argument("prompt")
@json_option
def follow_up(when: str, prompt: str, as_json: bool, **flags: Any) -> None:
    """Wake a conversation once, later.

    It is the conversation that this is called from, unless --thread names another.
    """
    context = Context.open()
    task = conversations.follow_up(context, when, prompt, given(flags))
    show_task(task, as_json=as_json, verb="Added", hint=f"`rotina wait {task.name}` prints its answer.")
    ensure_scheduler(context)


@click.command()
@click.argument("target", metavar="ITEM|RUN")
@click.argument("text")
@detach_option
@json_option
def reply(target: str, text: str, detach: bool, as_json: bool) -> None:
    """Answer a question, or go on with a finished run's conversation.

    To a request for approval, a reply is a denial that tells the agent what to do instead.
    """
    context = Context.open()
    result = conversations.reply(context, target, text)
    if isinstance(result, Item):
        show_decision(result, as_json)
    else:
        see_off(context, result, detach=detach, as_json=as_json)


@click.command("open")
@click.argument("run", type=TASK)
@click.option("--print", "only_print", is_flag=True, help="Print the command instead of running it.")
def open_conversation(run: str, only_print: bool) -> None:
    """Resume a run's conversation in the agent's own terminal program."""
    context = Context.open()
    found = conversations.resumption(context, runs.named_or_numbered(context, run).id)
    if only_print:
        display.say(f"cd {shlex.quote(found.folder)} && {shlex.join(found.command)}")
        return
    context.db.close()
    os.chdir(found.folder)
    os.execve(found.command[0], found.command, found.environment)


@click.command()
@click.argument("name", type=TASK)
@click.option("--timeout", metavar="DURATION", help="Give up after this long, and exit 1.")
@json_option
def wait(name: str, timeout: str | None, as_json: bool) -> None:
    """Block until a task next reports, and print the report.

    For a task that has completed, print its last one. Exits 1 if the report is a failure or a miss.
    """
    context = Context.open()
    seconds = parse_duration(timeout) / 1000 if timeout else None
    position = conversations.inbox_position(context)  # a scheduler started now may report at once
    ensure_scheduler(context)
    items = conversations.wait(context, name, seconds, position=position)
    main = next((item for item in reversed(items) if item.kind != "notice"), items[-1] if items else None)
    for item in items:
        if not as_json or item is not main:
            show_item(item, to_errors=as_json)
    if as_json:
        display.print_json(main)
    elif not items:
        display.say(f"{name} has completed with nothing to report.")
    sys.exit(1 if main and main.kind in ("failure", "missed") else 0)
