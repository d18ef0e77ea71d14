"""A task's options as flags, grouped in the help so that a newcomer can stop after the first few."""

from collections.abc import Collection, Mapping
from typing import Any

import click

from rotina.model.options import OPTIONS, Option, spelled


class TaskFlag(click.Option):
    def __init__(self, field: str, option: Option) -> None:
        self.group = option.group
        self._choices = option.choices
        repeatable = " Repeatable." if option.shape == "list" else ""
        super().__init__(
            [f"--{spelled(field)}", field],
            is_flag=option.shape == "flag" or None,
            multiple=option.shape == "list",
            metavar=option.placeholder or None,
            help=option.help + repeatable,
            shell_complete=self._complete if option.choices else None,
        )

    def _complete(self, ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        return [choice for choice in self._choices if choice.startswith(incomplete)]


class TaskCommand(click.Command):
    """A command that takes every option of a task, except those `without`."""

    def __init__(self, *args: Any, without: Collection[str] = (), **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.params[:0] = [TaskFlag(field, option) for field, option in OPTIONS.items() if field not in without]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "Other"), []).append(record)
        for title, records in groups.items():
            with formatter.section(title):
                formatter.write_dl(records)


def given(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Only the flags that were typed."""
    return {field: value for field, value in flags.items() if value not in (None, False, ())}
