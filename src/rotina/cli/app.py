"""The `rotina` command. A subcommand's module is imported only when it is called."""

import contextlib
import gc
import importlib
import sys
from typing import Any

import click

from rotina.model.errors import RotinaError, did_you_mean

# By section of the help: each command and the module of this package that holds it.
SECTIONS = {
    "Tasks": {
        **dict.fromkeys(["add", "edit"], "editing"),
        **dict.fromkeys(["list", "show", "next"], "catalog"),
        "run": "runs",
        "stop": "runs",
        **dict.fromkeys(["pause", "resume", "delete"], "editing"),
    },
    "Results": {
        **dict.fromkeys(["inbox", "archive", "approve", "deny"], "inbox"),
        **dict.fromkeys(["history", "log"], "runs"),
        "usage": "upkeep",
    },
    "Conversations and events": {
        **dict.fromkeys(["follow-up", "reply", "open", "wait"], "conversations"),
        **dict.fromkeys(["emit", "events"], "events"),
        "mcp": "mcp",
        "handoff": "handoff",
    },
    "Worktrees": dict.fromkeys(["worktrees", "diff", "keep", "discard"], "worktrees"),
    "Task files": {
        "new": "wizard",
        **dict.fromkeys(["templates", "export", "apply", "import"], "taskfiles"),
    },
    "The scheduler": {
        **dict.fromkeys(["status", "serve"], "scheduler"),
        "service": "service",
        **dict.fromkeys(["watchdog", "doctor", "verify", "notify"], "oversight"),
        "web": "web",
        **dict.fromkeys(["worker", "release", "team"], "team"),
        **dict.fromkeys(["backup", "prune", "completion"], "upkeep"),
    },
}
_MODULES = {name: module for section in SECTIONS.values() for name, module in section.items()}


class Rotina(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(importlib.import_module(f"rotina.cli.{_MODULES[cmd_name]}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"There is no command '{args[0]}'.{did_you_mean(args[0], _MODULES)}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, names in SECTIONS.items():
            commands = [(name, self.get_command(ctx, name)) for name in names]
            with formatter.section(title):
                formatter.write_dl([(name, each.get_short_help_str(80)) for name, each in commands if each])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RotinaError as error:
            message, status = str(error), error.exit_code
        except UnicodeError:
            message, status = "An argument or a path is not UTF-8 text. Type it again, or rename it.", 2
        except BrokenPipeError:
            raise
        except OSError as error:
            message, status = f"{error.filename or 'The system refused'}: {error.strerror}.", 1
            _drop_unwritable_output()
        from rotina.cli.display import complain

        complain(message)
        raise SystemExit(status)


def _drop_unwritable_output() -> None:
    """Or Python would try it again at exit, print the same error its own way, and exit with 120."""
    try:
        click.echo(nl=False)
    except OSError:
        with contextlib.suppress(OSError):
            sys.stdout.close()


@click.group(cls=Rotina, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="rotina", prog_name="rotina")
def rotina() -> None:
    """Run coding agents and commands on a schedule, with a receipt for every occurrence.

    \b
      rotina add tests --when "weekdays at 9" --prompt "Run the tests. Name each failure."
      rotina run tests
      rotina inbox
    """
    gc.freeze()
    gc.enable()
