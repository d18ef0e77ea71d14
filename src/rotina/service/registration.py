"""Registers Rotina's MCP server with the person's agents, through each one's own program."""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from rotina.agents.registry import is_installed
from rotina.config import load_config
from rotina.model.errors import InvalidError, RefusedError, RotinaError
from rotina.model.variables import HARMLESS_NAMES
from rotina.processes.supervisor import Supervisor, find_program, supervised
from rotina.service.context import Context

SERVER = "rotina"

_LONGEST_WAIT = "1h"
_TOOL_SECONDS = 3700  # longer than that wait
# Codex begins a turn without the tools of a server that takes over a second to start, and the MCP library does.
_GRACE, _GRACE_SECONDS = "mcp_optional_startup_grace_ms", 5
# Codex gives a server next to no variables unless they are named. These are what tasks and the scheduler need.
_FORWARDED = sorted(
    HARMLESS_NAMES
    | set("ROTINA_AUTOSTART ROTINA_DATABASE_URL ROTINA_RUN".split())
    | set("DBUS_SESSION_BUS_ADDRESS DISPLAY SSH_AUTH_SOCK WAYLAND_DISPLAY XDG_RUNTIME_DIR".split())
)

_Entry = dict[str, Any]


class Registration(Struct):
    agent: str
    problem: str | None = None
    note: str | None = None  # what else was changed


class _CodexConfig(Struct):
    config: dict[str, Any]


def server_entry(context: Context) -> _Entry:
    """How any MCP client starts the server."""
    # -P keeps Python from importing what an agent has written in the folder that the server starts in.
    variables = {"ROTINA_HOME": context.home.state} if context.home.is_relocated else {}
    return {"command": sys.executable, "args": ["-P", "-m", "rotina", "mcp"], "env": variables}


def register(context: Context, agents: Sequence[str] = ()) -> list[Registration]:
    """With none named, all that are installed. One that fails does not stop the others."""
    config, environment = load_config(context.home), context.environment
    chosen = list(dict.fromkeys(agent.lower() for agent in agents))
    if unknown := [agent for agent in chosen if agent not in _REGISTRARS]:
        raise InvalidError(
            f"Rotina cannot register itself with '{unknown[0]}', only with {' and '.join(_REGISTRARS)}. "
            "`rotina mcp install --print` gives the entry for any other client's settings."
        )
    chosen = chosen or [agent for agent in _REGISTRARS if is_installed(agent, config, environment)]
    if not chosen:
        raise RefusedError("Neither claude nor codex is on your PATH. Install one, or use --print for another client.")
    entry = server_entry(context)
    entry["args"] += ["--longest-wait", _LONGEST_WAIT]
    done = [Registration(agent) for agent in chosen]
    for each in done:
        if not is_installed(each.agent, config, environment):
            each.problem = f"{each.agent} is not on your PATH. Install it first."
            continue
        try:
            with supervised(f"Registering with {each.agent}", 60) as supervisor:
                each.note = _REGISTRARS[each.agent](entry, environment, supervisor)
        except RotinaError as error:
            each.problem = str(error)
    return done


def _with_claude(entry: _Entry, environment: Mapping[str, str], supervisor: Supervisor) -> None:
    def claude(verb: str, *values: str) -> None:
        done = supervisor.run(["claude", "mcp", verb, "--scope=user", SERVER, *values], "/", environment)
        if done.status:
            raise RefusedError(f"`claude mcp {verb}` failed: {(done.errors or done.output).strip()}")

    with contextlib.suppress(RefusedError):  # there was none
        claude("remove")
    claude("add-json", msgspec.json.encode(entry | {"timeout": _TOOL_SECONDS * 1000}).decode())


def _with_codex(entry: _Entry, environment: Mapping[str, str], supervisor: Supervisor) -> str | None:
    """`codex mcp add` can set neither the variables to pass on nor the time limit."""
    from rotina.agents.codex import server

    # Key by key, so that what the person set for the server stays.
    values = entry | {"env_vars": _FORWARDED, "tool_timeout_sec": _TOOL_SECONDS, "startup_timeout_sec": 30}
    values = {f"mcp_servers.{SERVER}.{key}": value for key, value in values.items()}
    argv = server.command(find_program("codex", environment), environment)
    with server.connect(argv, environment, supervisor) as peer:
        is_unset = peer.call("config/read", {}, _CodexConfig).config.get(_GRACE) is None
        values |= {_GRACE: _GRACE_SECONDS * 1000} if is_unset else {}
        edits = [{"keyPath": key, "value": value, "mergeStrategy": "replace"} for key, value in values.items()]
        peer.call("config/batchWrite", {"edits": edits}, object)
    return f"Set {_GRACE}, so that a first message waits up to {_GRACE_SECONDS}s for MCP servers." if is_unset else None


_REGISTRARS: dict[str, Callable[[_Entry, Mapping[str, str], Supervisor], str | None]] = {
    "claude": _with_claude,
    "codex": _with_codex,
}
