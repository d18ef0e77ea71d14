"""What most commands share."""

import contextlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from rotina.cli.display import warn
from rotina.model.errors import RotinaError
from rotina.service.context import Context

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")


def count_option(default: int, what: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        "-n",
        "most",
        type=click.IntRange(1, 10**9),
        default=default,
        metavar="N",
        help=f"How many {what}. Default: {default}.",
    )


class TaskName(click.ParamType[str]):
    name = "name"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return value

    def shell_complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        from rotina.service import catalog

        with contextlib.suppress(RotinaError):
            return [CompletionItem(name) for name in catalog.names(Context.open()) if name.startswith(incomplete)]
        return []


TASK = TaskName()


def ensure_scheduler(context: Context) -> None:
    """For a command that has just made work."""
    from rotina.service import scheduler

    warn(scheduler.ensure(context))


def warn_if_nothing_runs(context: Context) -> None:
    from rotina.service import scheduler

    warn(scheduler.warning(context))
