"""Starts `codex app-server` and asks it what needs no model."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence

from rotina.agents.codex.wire import AboutThread, AccountRead, ConfigRead, Thread, UserConfig
from rotina.agents.jsonrpc import Peer, RemoteError
from rotina.agents.transport import JsonLines
from rotina.processes.supervisor import Supervisor

NAME = "Codex"
KEY_VARIABLE = "CODEX_API_KEY"
LOGIN_FIX = f"Run `codex login`, or give the task its API key ({KEY_VARIABLE} for OpenAI's) with --env-file."

# Each goes round the sandbox or spends tokens outside the turn, and some begin at start-up.
_FEATURES_OFF = (
    "apps",
    "browser_use",
    "computer_use",
    "exec_permission_approvals",
    "goals",
    "hooks",
    "memories",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "remote_plugin",
    "request_permissions_tool",
    "shell_snapshot",
    "shell_snapshot_v2",
    "skill_mcp_dependency_install",
    "tool_suggest",
    "unbounded_connection_retries",
    "use_legacy_landlock",
)
_GREETING = {
    "clientInfo": {"name": "rotina", "title": "Rotina", "version": "1"},
    "capabilities": {
        "experimentalApi": True,
        "optOutNotificationMethods": [
            "item/agentMessage/delta",
            "item/commandExecution/outputDelta",
            "item/reasoning/summaryTextDelta",
            "item/reasoning/textDelta",
            "turn/diff/updated",
        ],
    },
}
_NO_SUCH_THREAD = ("thread not loaded", "invalid thread id", "no rollout found")
_SECONDS_TO_SAVE = 5


def command(program: str, environment: Mapping[str, str]) -> list[str]:
    settings = [f"features.{feature}=false" for feature in _FEATURES_OFF]
    if environment.get(KEY_VARIABLE):
        settings.append('cli_auth_credentials_store="ephemeral"')  # the user's stored login stays as it is
    return [program, "app-server", *(f"--config={setting}" for setting in settings)]


@contextlib.contextmanager
def connect(argv: Sequence[str], environment: Mapping[str, str], supervisor: Supervisor) -> Iterator[Peer]:
    # Started in a project, it would load that project's settings before it could be told not to.
    with supervisor.start(argv, "/", environment) as process:
        peer = Peer(JsonLines(process, NAME), NAME)
        peer.call("initialize", _GREETING, object)
        peer.notify("initialized", {})
        if key := environment.get(KEY_VARIABLE):  # `codex exec` reads it, but the app server does not
            peer.call("account/login/start", {"type": "apiKey", "apiKey": key}, object)
        yield peer
        process.close_input()
        with contextlib.suppress(TimeoutError):
            process.wait(_SECONDS_TO_SAVE)


def user_config(peer: Peer) -> UserConfig:
    return peer.call("config/read", {}, ConfigRead).config


def login_problem(peer: Peer, config: UserConfig, environment: Mapping[str, str]) -> str | None:
    provider = config.provider
    if provider and provider.env_key:
        if environment.get(provider.env_key):
            return None
        return f"Codex's model provider needs {provider.env_key}. Give it to the task with --env-file."
    login = peer.call("account/read", {}, AccountRead)
    return f"Codex is not logged in. {LOGIN_FIX}" if login.requires_openai_auth and not login.account else None


def find_thread(peer: Peer, thread: str) -> Thread | None:
    try:
        found = peer.call("thread/read", {"threadId": thread}, AboutThread).thread
    except RemoteError as error:
        if error.fault.message.startswith(_NO_SUCH_THREAD):
            return None
        raise
    return found if os.path.exists(found.path) and "/archived_sessions/" not in found.path else None
