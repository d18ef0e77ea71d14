"""Writes docs/commands.md from the command line's own help."""

import inspect
from collections.abc import Iterator
from pathlib import Path

import click

from rotina.cli.app import SECTIONS, rotina
from rotina.cli.task_options import TaskFlag

PAGE = Path(__file__).parent.parent / "docs/commands.md"
INTRODUCTION = """\
# Commands

<!-- Written by scripts/write_reference.py. Change the help texts, and run it again. -->

With `--json`, a command prints one JSON document on stdout: a list is a bare array, and instants are ISO 8601 with an
offset and milliseconds. Warnings go to stderr.

| Exit status | Meaning |
|---|---|
| 0 | fine |
| 1 | the news is bad, or the request was refused |
| 2 | bad usage or a bad value |

Durations are typed as `90s`, `10m`, `1h30m`, `3d` or `10 minutes`. Runs are numbered `12`, and inbox items `i12`.
`add`, `edit` and `follow-up` also take the [task options](#task-options)."""


def reference() -> str:
    root = click.Context(rotina, info_name="rotina")
    parts = [INTRODUCTION]
    for title, names in SECTIONS.items():
        parts.append(f"## {title}")
        for name in names:
            parts += _described(click.Context(rotina.get_command(root, name), root, name))
    parts.append("## Task options")
    add = click.Context(rotina.get_command(root, "add"))
    flags = [flag for flag in add.command.params if isinstance(flag, TaskFlag)]
    for group in dict.fromkeys(flag.group for flag in flags):
        parts += [f"### {group}", _table([flag for flag in flags if flag.group == group], add)]
    return "\n\n".join(parts) + "\n"


def _described(context: click.Context) -> Iterator[str]:
    command = context.command
    pieces = [piece for piece in command.collect_usage_pieces(context) if piece != "[OPTIONS]"]
    yield f"### `{' '.join([context.command_path, *pieces])}`"
    for paragraph in inspect.cleandoc(command.help).split("\n\n"):
        yield f"```{paragraph[1:]}\n```" if paragraph.startswith("\b") else paragraph
    own = [each for each in command.params if isinstance(each, click.Option) and not isinstance(each, TaskFlag)]
    if own:
        yield _table(own, context)
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _described(click.Context(subcommand, context, name))


def _table(options: list[click.Option], context: click.Context) -> str:
    records = filter(None, (option.get_help_record(context) for option in options))
    rows = [" | ".join(cell.replace("|", r"\|") for cell in (f"`{flag}`", text)) for flag, text in records]
    return "\n".join(["| Option | Meaning |", "|---|---|", *(f"| {row} |" for row in rows)])


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
