"""usage, backup, prune and completion."""

import click

from rotina.cli import display
from rotina.cli.common import TASK, json_option
from rotina.model.quantities import counted
from rotina.model.records import Spend
from rotina.service import upkeep
from rotina.service.context import Context


@click.command()
@click.argument("name", type=TASK, required=False)
@click.option("--days", type=int, default=30, metavar="N", help="How many days back. Default: 30.")
@json_option
def usage(name: str | None, days: int, as_json: bool) -> None:
    """Show tokens and cost by task and day."""
    spent = upkeep.usage(Context.open(), name, days=days)
    if as_json:
        display.print_json(spent)
    elif spent:
        display.table(["day", "task", "runs", "input", "output", "cost"], [*map(_row, spent), _total(spent)])
    else:
        display.say(f"No agent has spent anything in the last {counted(days, 'day')}.")


def _row(spend: Spend, cost_note: str = "") -> list[display.Cell]:
    cost = "unknown" if spend.cost_usd is None else display.cost(spend.cost_usd) + cost_note
    return [spend.day, spend.task, f"{spend.runs:,}", f"{spend.input_tokens:,}", f"{spend.output_tokens:,}", cost]


def _total(spent: list[Spend]) -> list[display.Cell]:
    costs = [each.cost_usd for each in spent if each.cost_usd is not None]
    total = Spend(
        day="total",
        task="",
        runs=sum(each.runs for each in spent),
        input_tokens=sum(each.input_tokens for each in spent),
        output_tokens=sum(each.output_tokens for each in spent),
        cost_usd=sum(costs) if costs else None,
    )
    return _row(total, " and unknown" if len(costs) < len(spent) else "")


@click.command()
@click.argument("destination", required=False, type=click.Path(), metavar="[FILE|DIR]")
@json_option
def backup(destination: str | None, as_json: bool) -> None:
    """Copy the ledger, safely, while it is in use."""
    path = upkeep.back_up(Context.open(), destination)
    if as_json:
        display.print_json({"path": path})
    else:
        display.say(f"Copied the ledger to {path}")


@click.command()
@click.option("--older-than", required=True, metavar="DURATION", help="Such as 90d.")
@json_option
def prune(older_than: str, as_json: bool) -> None:
    """Delete old runs, with their output, archived items and events.

    Runs that an open inbox item or a worktree refers to are kept, and so are the figures of `usage`.
    """
    pruned = upkeep.prune(Context.open(), older_than)
    if as_json:
        display.print_json({"runs": pruned})
    else:
        display.say(f"Deleted {counted(pruned, 'run')}.")


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(invocation: click.Context, shell: str) -> None:
    """Print the script that completes commands, options and task names.

    \b
    In ~/.bashrc:  eval "$(rotina completion bash)"
    """
    from click.shell_completion import shell_complete

    shell_complete(invocation.find_root().command, {}, "rotina", "_ROTINA_COMPLETE", f"{shell}_source")
