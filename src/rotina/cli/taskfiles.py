"""templates, export, apply and import."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from rotina.cli import display
from rotina.cli.common import TASK, ensure_scheduler, json_option
from rotina.model.quantities import counted
from rotina.model.text import visible
from rotina.service.context import Context
from rotina.taskfiles.importers import SCHEDULERS

if TYPE_CHECKING:
    from rotina.service.applying import Applied, Change
    from rotina.service.importing import Imported

dry_run_option = click.option("--dry-run", is_flag=True, help="Show what would happen, and store nothing.")


@click.command()
@click.argument("name", required=False)
@json_option
def templates(name: str | None, as_json: bool) -> None:
    """List the templates for `rotina add --template`, or show one."""
    from rotina.service import taskfiles

    found = taskfiles.templates(name)
    if as_json:
        display.print_json(found[0] if name else found)
        return
    for each in found:
        click.echo(f"{display.paint(each.name, bold=True)}\n  {each.description}")
        settings = [
            (f"--set {blank.name}=…", blank.help + (f" Default: {blank.default}." if blank.default else ""))
            for blank in each.placeholders
        ]
        display.fields([*settings, *((f"--{option}", text) for option, text in each.options.items() if name)])


@click.command()
@click.argument("name", type=TASK)
@json_option
def export(name: str, as_json: bool) -> None:
    """Print a task as a Markdown file for `rotina apply`. Credentials are masked."""
    from rotina.service import taskfiles

    text = taskfiles.export(Context.open(), name)
    if as_json:
        display.print_json({"name": name, "text": text})
    else:
        click.echo(visible(text) if display.is_terminal() else text.encode(), nl=False)


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(readable=False), metavar="FILE|DIR...")
@dry_run_option
@json_option
def apply(paths: Sequence[str], dry_run: bool, as_json: bool) -> None:
    """Add or change tasks to match their files: all of them, or none.

    Paths in a file are taken from the file's folder. A FILE of - is standard input.
    """
    from rotina.service import applying

    context = Context.open()
    results = applying.apply(context, paths, dry_run=dry_run)
    if as_json:
        display.print_json(results)
    else:
        actions = Counter(result.action for result in results)
        lines = [line for result in results if result.action != "none" for line in _applied(result, dry_run)]
        lines.append(f"{actions['add']:,} added, {actions['change']:,} changed, {actions['none']:,} unchanged.")
        click.echo("\n".join(lines) + (" That was a dry run: nothing was stored." if dry_run else ""))
    if not dry_run:
        display.warn("\n".join(applying.cautions(context, results)))
        ensure_scheduler(context)


def _applied(result: "Applied", dry_run: bool) -> list[str]:
    verb = f"Would {result.action}" if dry_run else "Added" if result.action == "add" else "Changed"
    lines = [f"{verb} {display.paint(result.name, bold=True)}: {visible(result.schedule)}"]
    for change in result.changes:
        lines += _difference(change)
    lines.append(f"    permissions: {visible(result.permissions or '')}")
    return [*lines, f"    next: {display.exact(result.next_run)}"] if result.next_run else lines


def _difference(change: "Change") -> list[str]:
    """The lines of the value that go, and those that come."""
    before, after = _lines(change.before), _lines(change.after)
    if before == after:
        return [display.paint(f"  ~ {change.option}: a credential in it changes", "yellow")]
    if before and after:
        from difflib import unified_diff

        marked = [line for line in list(unified_diff(before, after, n=0))[2:] if line[0] != "@"]
    else:
        marked = [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    colours = {"-": "red", "+": "green"}
    return [display.paint(f"  {line[0]} {change.option}: {line[1:]}", colours[line[0]]) for line in marked]


def _lines(value: Any) -> list[str]:
    values = [] if value is None else value if isinstance(value, list) else ["true" if value is True else value]
    return [line for each in values for line in str(each).split("\n")]


@click.command("import")
@click.argument("scheduler", type=click.Choice(SCHEDULERS, case_sensitive=False))
@click.argument("path", required=False, type=click.Path(readable=False))
@click.option("--project", metavar="DIR", help="Run them here, whatever folder the source names.")
@click.option("--no-project", is_flag=True, help="Give each run a new, empty folder.")
@click.option("--agent", metavar="NAME", help="For prompts whose source names no agent.")
@click.option("--tz", metavar="ZONE", help="For schedules that name no zone. Default: this computer's.")
@click.option("--system", "is_system_table", is_flag=True, help="The crontab has a user column, as /etc/crontab does.")
@dry_run_option
@json_option
def import_tasks(
    scheduler: str, path: str | None, is_system_table: bool, dry_run: bool, as_json: bool, **options: Any
) -> None:
    """Bring in another scheduler's jobs, paused.

    PATH is a file, a folder, or - for standard input. Without it, they are read from where that scheduler keeps
    them. The source is never changed. Exits 1 if a job could not come.
    """
    from rotina.service import importing

    context = Context.open()
    results = importing.import_tasks(
        context, scheduler, path, options, is_system_table=is_system_table, dry_run=dry_run
    )
    if as_json:
        display.print_json(results)
    else:
        for result in results:
            _show_imported(result, dry_run)
        display.say(_summary(results, dry_run))
    if any(result.outcome == "refused" for result in results):
        raise SystemExit(1)


def _show_imported(result: "Imported", dry_run: bool) -> None:
    verb, colour = {
        "imported": ("Would import" if dry_run else "Imported", "green"),
        "present": ("Already here:", None),
        "ended": ("Passed over", None),
        "refused": ("Cannot import", "red"),
    }[result.outcome]
    click.echo(f"{display.paint(verb, colour)} {display.paint(result.name, bold=True)}")
    display.fields(
        [
            ("from", result.source),
            ("because", result.reason),
            ("schedule", result.schedule),
            ("next, if resumed", "\n".join(map(display.exact, result.next_runs))),
            ("command", result.options.get("command")),
            ("prompt", display.one_line(result.options.get("prompt"))),
            ("project", "none" if result.options.get("no-project") else result.options.get("project")),
            ("permissions", result.permissions),
            *(("note", note) for note in result.notes),
            ("at the source", result.switch_off),
        ]
    )


def _summary(results: Sequence["Imported"], dry_run: bool) -> str:
    if not results:
        return "Found no jobs. If they are kept elsewhere, name that file or folder."
    count = sum(result.outcome == "imported" for result in results)
    if dry_run:
        return f"Would import {count:,} of {counted(len(results), 'job')}. Nothing was stored."
    advice = (
        " They are paused. Try each with `rotina run NAME`, switch it off at the source, then `rotina resume NAME`."
    )
    return f"Imported {count:,} of {counted(len(results), 'job')}.{advice if count else ''}"
