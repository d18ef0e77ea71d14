"""The command line, environment and settings that hold Claude Code to a run's limits."""

import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from rotina.agents.claude import guidance, litter
from rotina.agents.claude.profile import HELPER_KEYS, Profile
from rotina.agents.claude.shell import Shell
from rotina.agents.contract import Turn
from rotina.agents.reach import beyond_reach, guarding_program
from rotina.agents.transport import Message
from rotina.model.instants import DAY, MINUTE
from rotina.model.permissions import Confinement
from rotina.processes.supervisor import find_program
from rotina.worktrees import protected_paths

# Left out: those that schedule, make a worktree or message other sessions, and Grep and Glob, which search
# from outside the sandbox. The shell's own grep and find do that job inside it.
_TOOLS = "Agent,AskUserQuestion,Bash,Edit,NotebookEdit,Read,Skill,WebFetch,WebSearch,Write"
_OPTIONS = (
    "--print",
    "--verbose",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--include-partial-messages",
    "--permission-prompt-tool=stdio",
    "--permission-mode=default",  # the mode is saved with the conversation, so it is never a wider one
    "--setting-sources=",
    "--strict-mcp-config",
    f"--tools={_TOOLS}",
)
_VARIABLES = {
    # It would read `@path` in a prompt, which quotes events and earlier runs, from outside the sandbox.
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",  # a way to write into the user's later sessions
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",  # a run is over when its turn is
    "DISABLE_AUTOUPDATER": "1",
}
_DEFAULTS = {
    "CLAUDE_CODE_MAX_RETRIES": "3",  # its own ten take three minutes
    # A long command cannot go to the background, and the run has a timeout of its own.
    "BASH_DEFAULT_TIMEOUT_MS": str(10 * MINUTE),
    "BASH_MAX_TIMEOUT_MS": str(DAY),
}
# The user's helpers and servers run outside the sandbox, where `npx` or `python -m` would find what a run has
# planted in the working folder.
_LEAVE_PROJECT = "cd / || exit; "
_SETTINGS = {
    "disableAllHooks": True,
    "disableSkillShellExecution": True,
    "bashEditDiffEnabled": False,  # no looking through the project from outside the sandbox
    "crossSessionInbound": "refuse",
    "dialogExpiry": "never",  # the task's approval timeout is the one that counts
}


class Launch:
    """Its files go in the turn's scratch folder, of which the run can see only `shown`."""

    def __init__(self, name: str, turn: Turn) -> None:
        self._turn = turn
        self._shown = Path(turn.scratch, "shown")
        self._shown.mkdir()
        self._profile = profile = Profile(turn.environment)
        self._denials = profile.denials(turn.confinement)
        confinement = guarding_program(name, turn.environment, turn.confinement)
        also_read_only = (os.path.realpath(profile.folder), str(self._shown), *_opened_unasked(confinement, profile))
        self.confinement = replace(
            confinement,
            read_only=(*confinement.read_only, *also_read_only),
            hidden=(*confinement.hidden, *profile.login_files(), turn.scratch),
        )
        self.shell = Shell(self.confinement, profile, self._denials)
        self.environment = _DEFAULTS | beyond_reach(profile.environment, self.confinement) | _VARIABLES
        self.program = find_program(name, self.environment)

    def prepare(self, temporary: str) -> tuple[list[str], dict[str, str]]:
        """Write its files; the command line and the environment that name them."""
        turn, confinement = self._turn, self.confinement
        servers = self._profile.mcp_servers(turn.mcp, confinement.folder)
        if confinement.sandboxed:
            servers = {name: _outside_project(server) for name, server in servers.items()}
        options = {
            "settings": self._file("settings.json", _json(self._settings())),
            "mcp-config": servers and self._file("mcp.json", _json({"mcpServers": servers})),
            "append-system-prompt-file": self._file("guidance.md", guidance.instructions(self._profile, confinement)),
            "json-schema": _json(turn.schema),
            "model": turn.model,
            "effort": turn.effort,
            "max-budget-usd": turn.budget_usd,
        }
        argv = [self.program, *_OPTIONS, *(f"--{name}={value}" for name, value in options.items() if value)]
        plugins = guidance.link_skills(self._profile, confinement, self._shown)
        argv += [f"--plugin-dir={plugin}" for plugin in plugins]
        preamble = self.shell.preamble(only_inside=litter.hide_from_git(confinement, self._shown))
        own = {"CLAUDE_ENV_FILE": self._file("preamble.sh", preamble), "TMPDIR": temporary}
        return argv, self.environment | own

    def _settings(self) -> Message:
        settings = self._profile.settings | _SETTINGS
        for helper in HELPER_KEYS:
            if (command := settings.get(helper)) and isinstance(command, str):
                settings[helper] = _LEAVE_PROJECT + command
        settings["permissions"] = {"deny": self._denials.rules, "ask": self._denials.asks}
        if self.confinement.sandboxed:
            settings["sandbox"] = self.shell.sandbox_settings(may_ask=self._turn.may_ask)
        return settings

    def _file(self, name: str, text: str) -> str:
        path = Path(self._turn.scratch, name)
        path.write_text(text, encoding="utf-8", errors="surrogateescape")
        return str(path)


def _opened_unasked(confinement: Confinement, profile: Profile) -> list[str]:
    """What its sandbox lets commands write even in a read-only run, such as a linked worktree's repository."""
    defaults = (os.path.realpath(path) for path in (profile.home / ".npm/_logs", "/tmp/claude") if os.path.exists(path))
    return [path for path in (*protected_paths(confinement.folder), *defaults) if confinement.access_to(path) == "read"]


def _outside_project(server: Message) -> Message:
    if "command" not in server:
        return server
    script = ["-c", f'{_LEAVE_PROJECT}exec "$@"', "sh", server["command"], *server.get("args", ())]
    return server | {"command": "/bin/sh", "args": script}


def _json(document: object) -> str:
    return msgspec.json.encode(document).decode()
