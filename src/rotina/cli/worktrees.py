"""worktrees, diff, keep and discard."""

import os
import sys
from collections.abc import Callable, Sequence

import click
from msgspec.structs import replace

from rotina.cli import display
from rotina.cli.common import json_option
from rotina.model.errors import RotinaError
from rotina.model.records import run_number
from rotina.model.text import storable
from rotina.service import worktrees
from rotina.service.context import Context
from rotina.service.worktrees import Disposal

_LINE_COLOURS = {"+": "green", "-": "red", "@": "cyan"}

runs_argument = click.argument("runs", nargs=-1, required=True, metavar="RUN...")


@click.command("worktrees")
@json_option
def list_worktrees(as_json: bool) -> None:
    """List the worktrees that runs have left, with their sizes."""
    found = worktrees.listing(Context.open())
    if as_json:
        display.print_json(found)
    elif found:
        display.table(
            ["run", "task", "state", "size", "made", "changes", "folder"],
            [
                [
                    *(str(each.run), each.task, each.state, _spell_size(each.size)),
                    *(display.when(each.created_at), display.one_line(each.changes) or "-", each.folder),
                ]
                for each in found
            ],
        )
    else:
        display.say("There are no worktrees.")


@click.command()
@click.argument("run")
@click.option("--stat", is_flag=True, help="Only which files changed, and by how much.")
@json_option
def diff(run: str, stat: bool, as_json: bool) -> None:
    """Show what a run changed in its worktree: commits, edits and new files.

    In a pipe it prints a patch that `git apply` takes.
    """
    found = worktrees.diff(Context.open(), run_number(run), stat=stat)
    if as_json:
        display.print_json(replace(found, patch=storable(found.patch)))
        return
    if not found.patch:
        display.warn("No file differs.")
    elif display.is_terminal():
        lines = storable(found.patch).split("\n")
        click.echo("\n".join(display.paint(line, _LINE_COLOURS.get(line[:1])) for line in lines), nl=False)
    else:
        sys.stdout.buffer.write(os.fsencode(found.patch))
    for what in found.left_out:
        display.warn(f"Not shown: {what}.")


@click.command()
@runs_argument
@json_option
def keep(runs: Sequence[str], as_json: bool) -> None:
    """Commit a run's changes to its branch, and remove its worktree."""

    def worded(kept: Disposal) -> str:
        sides = "".join(f"\nA stash or side commit is on {branch}." for branch in kept.side_branches)
        return f"The changes of run {kept.run} are on the branch {kept.branch}.{sides}"

    _dispose(worktrees.keep, runs, worded, as_json)


@click.command()
@runs_argument
@json_option
def discard(runs: Sequence[str], as_json: bool) -> None:
    """Remove a run's worktree and branch, with all their changes."""

    def worded(gone: Disposal) -> str:
        earlier = f" What you kept before is still on {gone.branch}." if gone.branch else ""
        return f"Discarded the worktree of run {gone.run}.{earlier}"

    _dispose(worktrees.discard, runs, worded, as_json)


def _dispose(
    action: Callable[[Context, int], Disposal], runs: Sequence[str], worded: Callable[[Disposal], str], as_json: bool
) -> None:
    """One that is refused does not hold up the others."""
    numbers, context = dict.fromkeys(map(run_number, runs)), Context.open()
    done = []
    for number in numbers:
        try:
            done.append(action(context, number))
        except RotinaError as error:
            display.complain(str(error))
    if not as_json:
        for each in done:
            display.say(worded(each))
    elif done:
        display.print_json(done if len(runs) > 1 else done[0])
    if len(done) < len(numbers):
        raise SystemExit(1)


def _spell_size(size: int) -> str:
    unit, name = next((pair for pair in ((1 << 30, "GB"), (1 << 20, "MB")) if size >= pair[0]), (1 << 10, "KB"))
    return f"{size / unit:,.1f} {name}"
