"""mcp and mcp install."""

import sys

import click

from rotina.cli import display
from rotina.cli.common import json_option
from rotina.model.quantities import parse_duration
from rotina.service.context import Context


@click.group(invoke_without_command=True)
@click.option(
    "--longest-wait",
    default="50s",
    metavar="DURATION",
    help="When a tool that waits gives up. Keep it under the client's time limit for tools. Default: 50s.",
)
@click.pass_context
def mcp(invocation: click.Context, longest_wait: str) -> None:
    """Let your agent schedule, follow up and wait: an MCP server on standard input and output.

    Agents start it themselves, once `rotina mcp install` has told them how.
    """
    if invocation.invoked_subcommand is None:
        seconds = parse_duration(longest_wait) / 1000
        if sys.stdin.isatty():
            display.warn("Waiting for an MCP client. To set your agent up, press Ctrl-D and run `rotina mcp install`.")
        from rotina.mcp.server import serve

        serve(Context.open(), seconds)


@mcp.command()
@click.option("--agent", "agents", multiple=True, metavar="NAME", help="claude or codex. Default: those installed.")
@click.option("--print", "only_print", is_flag=True, help="Print the entry for another client's settings instead.")
@json_option
def install(agents: tuple[str, ...], only_print: bool, as_json: bool) -> None:
    """Register the server with your agents, for all your projects. Twice is the same as once."""
    from rotina.service import registration

    context = Context.open()
    if only_print:
        display.print_json({"mcpServers": {registration.SERVER: registration.server_entry(context)}})
        return
    done = registration.register(context, agents)
    if as_json:
        display.print_json(done)
    for each in done:
        if each.problem:
            display.complain(f"Not registered with {each.agent}. {each.problem}")
        elif not as_json:
            display.say(f"Registered with {each.agent}. Conversations started from now on have Rotina's tools.")
        display.warn(each.note)
    sys.exit(1 if any(each.problem for each in done) else 0)
