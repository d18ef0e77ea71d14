"""web: the page, its sign-in, and the secrets of the JSON API and of webhooks."""

import os
import stat
import sys
import threading

import click

from rotina.cli import display
from rotina.cli.common import json_option
from rotina.model.errors import RefusedError
from rotina.model.quantities import spell_duration
from rotina.service import access
from rotina.service.context import Context
from rotina.web import listener


@click.group(invoke_without_command=True)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="N",
    help=f"Default: {listener.DEFAULT_PORT}. 0 takes any that is free.",
)
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
@click.pass_context
def web(invocation: click.Context, port: int | None, no_open: bool) -> None:
    """Serve the web page, the JSON API and webhooks, on loopback.

    It prints a sign-in link and opens it. If the page is already up, that is all it does.
    """
    if invocation.invoked_subcommand:
        return
    context, is_service = Context.open(), no_open and _prints_to_a_log()
    with listener.listening(context.home, port) as listening:
        if listening is None:
            running = listener.port_of(context.home)
            if is_service or port not in (None, 0, running):
                raise RefusedError(f"This home is already served at {listener.address(running)}. End that one first.")
            _offer_link(context, should_open=not no_open)
            return
        from rotina.web.server import serve

        if is_service:
            display.say(f"Serving {listener.address(listener.port_of(context.home))}. `rotina web link` signs you in.")
        else:
            _offer_link(context, should_open=not no_open)
        serve(context, listening)


def _prints_to_a_log() -> bool:
    """A service's output is a file or the journal's socket, and is kept. A person's is a terminal or a pipe."""
    return not (display.is_terminal() or stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode))


def _new_link(context: Context) -> str:
    return f"{listener.address(listener.port_of(context.home))}/inbox#sign-in={access.new_link_code(context)}"


def _offer_link(context: Context, *, should_open: bool) -> None:
    link = _new_link(context)
    display.say(f"Sign in at {link}")
    display.say(f"The link works once, within {spell_duration(access.LINK_LIFE)}. `rotina web link` gives another.")
    # With no screen, a text browser would take over the terminal.
    has_screen = sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & context.environment.keys()
    if should_open and has_screen:
        import webbrowser

        threading.Thread(target=webbrowser.open, args=[link]).start()


@web.command()
@json_option
def link(as_json: bool) -> None:
    """Print a new sign-in link to the page that is up."""
    _show_secret("link", _new_link(Context.open()), as_json)


@web.command("sign-out")
def sign_out() -> None:
    """Sign every browser out."""
    access.sign_out_everywhere(Context.open())
    display.say("Every browser is signed out. API tokens and webhooks go on working.")


def _show_secret(key: str, secret: str, as_json: bool) -> None:
    if as_json:
        display.print_json({key: secret})
    else:
        display.say(secret)


def _add_secrets(kind: access.TokenKind, about: str, advice: str) -> None:
    group = click.Group(kind, help=about)
    web.add_command(group)

    @group.command(help=f"Make a {kind}, and print its secret this once.")
    @click.argument("name")
    @click.option("--expires", metavar="DURATION", help="Such as 90d. Default: never.")
    @json_option
    def create(name: str, expires: str | None, as_json: bool) -> None:
        _show_secret("secret", access.create(Context.open(), kind, name, expires), as_json)
        display.warn(f"This is not shown again. {advice.format(name=name)}")

    @group.command("list", help=f"Show the {kind}s, without their secrets.")
    @json_option
    def show(as_json: bool) -> None:
        found = access.every(Context.open(), kind)
        if as_json:
            display.print_json(found)
        elif found:
            rows = [[each.name, display.when(each.created_at), display.when(each.expires_at)] for each in found]
            display.table(["name", "created", "expires"], rows)
        else:
            display.say(f"No {kind}s. `rotina web {kind} create NAME` makes one.")

    @group.command(help=f"End a {kind} at once.")
    @click.argument("name")
    def revoke(name: str) -> None:
        access.revoke(Context.open(), kind, name)
        display.say(f"Revoked the {kind} {name}.")


_add_secrets(
    "token",
    "Bearer tokens for the JSON API.",
    "Send it as `Authorization: Bearer …`. It can add a task, and so run any command as you.",
)
_add_secrets(
    "hook",
    "Secrets for webhooks, each of which can emit one event.",
    "It opens only POST /hooks/{name}, which starts the tasks with --on event:{name}.",
)
