"""Runs a turn on Claude Code: starts, wakes or forks the conversation, and tidies up after it."""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from tempfile import TemporaryDirectory

import msgspec
from msgspec import Struct

from rotina.agents.claude import conversations, failures, litter
from rotina.agents.claude.launch import Launch
from rotina.agents.claude.profile import Profile, config_folder
from rotina.agents.claude.session import Session
from rotina.agents.claude.wire import NAME
from rotina.agents.contract import Attendant, Conversation, Reply, Turn
from rotina.agents.transport import JsonLines
from rotina.model.errors import RunError
from rotina.processes.supervisor import Supervisor


class _Login(Struct, rename="camel"):
    logged_in: bool


class ClaudeDriver:
    name = "claude"
    program = "claude"

    def run(self, turn: Turn, supervisor: Supervisor, attendant: Attendant) -> Reply:
        _require_saving(turn.environment)
        launch = Launch(self.program, turn)
        with ExitStack() as stack:
            if turn.confinement.sandboxed:
                launch.shell.require()
            stack.enter_context(litter.swept(launch.confinement))
            # Its sockets go here, and their paths must be short, whatever TMPDIR the run has.
            private = TemporaryDirectory(prefix="rotina-claude-", dir="/tmp", ignore_cleanup_errors=True)
            argv, environment = launch.prepare(stack.enter_context(private))
            argv += _waking(turn, launch, supervisor)
            process = stack.enter_context(supervisor.start(argv, turn.confinement.folder, environment))
            return Session(JsonLines(process, NAME), launch, attendant).converse(turn)

    def find_conversation(
        self, thread: str, environment: Mapping[str, str], supervisor: Supervisor
    ) -> Conversation | None:
        return conversations.find(thread, environment)

    def login_problem(self, environment: Mapping[str, str], supervisor: Supervisor) -> str | None:
        """Only whether there is a login: that it has expired shows when the model is called."""
        try:
            profile = Profile(environment)
        except RunError as error:
            return str(error)
        status = supervisor.run([self.program, "auth", "status"], "/", profile.environment)
        try:
            login = msgspec.json.decode(status.output, type=_Login)
        except msgspec.DecodeError:
            said = (status.errors or status.output).strip()[-500:]
            return f"`claude auth status` failed with exit status {status.status}: {said}"
        return None if login.logged_in else f"{NAME} is not logged in. {failures.LOGIN_FIX}"

    def resume_command(self, thread: str) -> list[str]:
        return [self.program, "--resume", thread]


def _require_saving(environment: Mapping[str, str]) -> None:
    """With a folder that it cannot write, it reports success and keeps nothing."""
    projects = config_folder(environment) / "projects"
    nearest = next(folder for folder in (projects, *projects.parents) if os.path.exists(folder))
    if not (os.path.isdir(nearest) and os.access(nearest, os.W_OK)):
        raise RunError("setup", f"{NAME} could not save its conversation in {nearest}. Make it a writable folder.")


def _waking(turn: Turn, launch: Launch, supervisor: Supervisor) -> list[str]:
    if turn.thread is None:
        return []
    found = conversations.find(turn.thread, turn.environment)
    if found is None:
        raise failures.gone(turn.thread)
    is_open = conversations.may_be_open(found.id, launch.program, launch.environment, supervisor)
    options = [f"--resume={found.id}", *(["--fork-session"] if is_open else [])]
    if found.model and not turn.model:  # or the user's default model would take over
        options.append(f"--model={found.model}")
    return options
