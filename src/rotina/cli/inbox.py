"""inbox, archive, approve and deny."""

from collections.abc import Sequence

import click

from rotina.cli import display
from rotina.cli.common import count_option, ensure_scheduler, json_option, warn_if_nothing_runs
from rotina.model.quantities import counted
from rotina.model.records import Item
from rotina.model.text import visible
from rotina.service import inbox
from rotina.service.context import Context

_LINES_IN_A_LISTING = 12


@click.command("inbox")
@click.argument("item", required=False)
@click.option("--all", "archived_too", is_flag=True, help="Archived items too.")
@count_option(200, "items")
@json_option
def show_inbox(item: str | None, archived_too: bool, most: int, as_json: bool) -> None:
    """Show findings, failures, misses and what waits for your answer.

    With ITEM, show the whole of that one.
    """
    context = Context.open()
    items = [inbox.get(context, item)] if item else inbox.items(context, archived_too=archived_too, most=most)
    if as_json:
        display.print_json(items[0] if item else items)
    elif items:
        is_brief = not item and display.is_terminal()
        click.echo("\n\n".join(_worded(each, brief=is_brief, with_hint=True) for each in items))
    else:
        display.say("The inbox is empty.")
    if len(items) == most and not (item or archived_too) and (more := inbox.count_open(context) - most) > 0:
        display.warn(f"{counted(more, 'older item')} not shown. Use -n to see more.")
    warn_if_nothing_runs(context)


def show_item(item: Item, *, to_errors: bool = False, with_hint: bool = True) -> None:
    click.echo(_worded(item, brief=False, with_hint=with_hint), err=to_errors)


def _worded(item: Item, *, brief: bool, with_hint: bool) -> str:
    facts = [
        item.run and f"run {item.run}",
        display.when(item.updated_at),
        item.count > 1 and f"{item.count:,} times",
        item.decision or (item.archived and "archived"),
    ]
    heading = [
        display.paint(item.id, bold=True),
        display.paint(*display.state(item.kind, item.reason)),
        item.task and visible(item.task),
        display.dim(", ".join(fact for fact in facts if fact)),
    ]
    lines = display.indented(item.text).split("\n")
    # What is to be approved is never cut short.
    if brief and not item.awaits_answer and len(lines) > _LINES_IN_A_LISTING:
        lines[_LINES_IN_A_LISTING:] = [display.dim(f"  … `rotina inbox {item.id}` shows the rest")]
    if item.awaits_answer and with_hint:
        answer = f"reply {item.id} TEXT" if item.kind == "question" else f"approve {item.id}"
        deadline = f" Unanswered, it is denied {display.relative(item.deadline)}." if item.deadline else ""
        lines.append(display.paint(f"  `rotina {answer}` or `rotina deny {item.id}`.{deadline}", "yellow"))
    return "\n".join(["  ".join(filter(None, heading)), *lines])


@click.command()
@click.argument("items", nargs=-1, metavar="[ITEM]...")
@click.option("--all", "everything", is_flag=True, help="All but what waits for an answer.")
@json_option
def archive(items: Sequence[str], everything: bool, as_json: bool) -> None:
    """Put inbox items away. This decides nothing."""
    if bool(items) == everything:
        raise click.UsageError("Name the items to archive, or give --all.")
    context = Context.open()
    archived = inbox.archive(context, items)
    total = inbox.archive_all(context) if everything else len(archived)
    if as_json:
        display.print_json({"archived": total})
    else:
        display.say(f"Archived {counted(total, 'item')}.")
    for item in archived:
        display.warn(f"{item.id} still waits for an answer." if item.awaits_answer else None)


@click.command()
@click.argument("item")
@click.option("--always", is_flag=True, help="Also allow the same request from this task in future.")
@json_option
def approve(item: str, always: bool, as_json: bool) -> None:
    """Allow what a run asks for, or a task that an agent set up."""
    context = Context.open()
    show_decision(inbox.approve(context, item, always=always), as_json)
    ensure_scheduler(context)


@click.command()
@click.argument("item")
@click.argument("why", required=False)
@json_option
def deny(item: str, why: str | None, as_json: bool) -> None:
    """Refuse a request. The run goes on without it, and is told WHY."""
    show_decision(inbox.deny(Context.open(), item, why), as_json)


def show_decision(item: Item, as_json: bool) -> None:
    if as_json:
        display.print_json(item)
        return
    verb = "Denied" if item.decision == "denied" else "Answered" if item.kind == "question" else "Approved"
    if item.run:
        display.say(f"{verb} {item.id}. Run {item.run} of {item.task} goes on.")
    else:
        display.say(f"{verb} {item.id}:\n{display.indented(item.text)}")
