"""The settings that hold a conversation to one run's limits, whatever the user's own say."""

import shlex
from pathlib import Path, PurePath

from rotina.agents.codex.enclosure import ENCLOSED, LOADER_VARIABLES, codex_home
from rotina.agents.codex.server import KEY_VARIABLE
from rotina.agents.codex.wire import UserConfig
from rotina.agents.contract import Turn
from rotina.agents.reach import beyond_reach
from rotina.agents.transport import Message
from rotina.model.errors import RunError, did_you_mean
from rotina.sandbox.layout import Layout


def for_thread(turn: Turn, profile: str, config: UserConfig) -> Message:
    """Tables are merged into the user's, so whatever must not leak in is overruled by name."""
    confinement = turn.confinement
    folder = PurePath(confinement.folder)
    settings: Message = {
        "permissions": {profile: _profile(turn)},
        # A trusted project's hooks, rules and MCP servers run, and Codex would save a trust that it assumed.
        "projects": {str(path): {"trust_level": "untrusted"} for path in (folder, *folder.parents)},
        "mcp_servers": _mcp_servers(turn, config),
        "shell_environment_policy": _shell_environment(turn, config),
        "allow_login_shell": False,  # a login shell would replace the task's PATH
        "notify": [],
        "agents.enabled": False,  # what a sub-agent is denied, and what it spends, would go unseen
        "features.default_mode_request_user_input": True,
        "suppress_unstable_features_warning": True,
    }
    if confinement.sandboxed and not confinement.network:
        settings["web_search"] = "disabled"
    if config.provider and config.provider.request_max_retries is None:
        # Each of the stream's five tries would hold five of its own.
        settings["model_providers"] = {config.model_provider: {"request_max_retries": 0}}
    return settings


def for_turn(turn: Turn, profile: str) -> Message:
    return {
        "permissions": profile,
        # With no sandbox to leave, only `untrusted` lets the task's --deny rules see each command.
        "approvalPolicy": "on-request" if turn.confinement.sandboxed else "untrusted",
        "approvalsReviewer": "user",
        "effort": turn.effort,
        "outputSchema": turn.schema,
    }


def _profile(turn: Turn) -> Message:
    confinement = turn.confinement
    if not confinement.sandboxed:
        return {"filesystem": {":root": "write"}, "network": {"enabled": True}}
    layout = Layout.of(confinement)
    paths: dict[str, str] = {":root": "read"}
    for path, access in layout.layers.items():
        if not ENCLOSED or access == "write":
            paths[path] = access
        elif layout.around(path) == "write":
            paths[path] = "read"
    if not ENCLOSED:
        paths[turn.scratch] = "none"  # while any path is denied, no allow rule lifts the sandbox
    if confinement.access_to(home := codex_home(turn.environment)) == "write":
        paths[home] = "read"
    return {"filesystem": paths, "network": {"enabled": confinement.network}}


def _mcp_servers(turn: Turn, config: UserConfig) -> Message:
    servers: Message = {name: {"enabled": False} for name in config.mcp_servers}
    for name in turn.mcp:
        if name not in config.mcp_servers:
            raise RunError(
                "setup",
                f"Codex has no MCP server named '{name}'.{did_you_mean(name, servers)} "
                "Add it with `codex mcp add`, or take it off the task.",
            )
        server = config.mcp_servers[name]
        servers[name] = {
            "enabled": True,
            "required": True,
            "default_tools_approval_mode": "prompt",
            "tools": {tool: {"approval_mode": "prompt"} for tool in server.tools},
        }
        if server.command and not server.cwd and turn.confinement.sandboxed:
            # It runs outside the sandbox, and `npx` or `python -m` would take code from the project.
            servers[name]["cwd"] = turn.scratch
    return servers


def _shell_environment(turn: Turn, config: UserConfig) -> Message:
    keys = {KEY_VARIABLE, "CODEX_ACCESS_TOKEN"}
    if provider := config.provider:
        keys.update(filter(None, [provider.env_key, *(provider.env_http_headers or {}).values()]))
    inherited = beyond_reach(turn.environment, turn.confinement)
    withheld = {name: value for name, value in turn.environment.items() if inherited.get(name) != value}
    return {
        "inherit": "all",
        "ignore_default_excludes": True,
        "exclude": sorted(keys),
        "include_only": [],
        "set": _loaders_deferred(withheld, turn.scratch) | {"TMPDIR": turn.confinement.temporary},
    }


def _loaders_deferred(variables: dict[str, str], scratch: str) -> dict[str, str]:
    """Codex gives a command's variables to bubblewrap too, where a preloaded library would run unconfined.

    So the shell sets those itself, from a start-up file.
    """
    loaders = {name: value for name, value in variables.items() if name.startswith(LOADER_VARIABLES)}
    if not loaders:
        return variables
    start_up = Path(scratch, ".zshenv")
    start_up.write_text("".join(f"{shlex.join(['export', '='.join(pair)])}\n" for pair in loaders.items()))
    others = {name: value for name, value in variables.items() if name not in loaders}
    # With its network cut, a first-level bash takes itself for a remote one, and skips that file.
    return others | {"BASH_ENV": str(start_up), "ZDOTDIR": scratch, "SHLVL": "1"}
