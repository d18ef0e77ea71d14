"""Runs a turn on Codex: finds or starts the conversation, and holds it to the run's limits."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager

from msgspec.structs import replace

from rotina.agents.codex import enclosure, rollout, server, settings
from rotina.agents.codex.session import Session
from rotina.agents.codex.wire import AboutThread, Thread, UserConfig
from rotina.agents.contract import Attendant, Conversation, Reply, Turn
from rotina.agents.instructions import project_instructions
from rotina.agents.jsonrpc import Peer, RemoteError
from rotina.agents.reach import guarding_program
from rotina.agents.transport import Message
from rotina.model.errors import RunError
from rotina.processes.supervisor import Supervisor

_NARROWEST = {"permissions": ":read-only", "approvalPolicy": "on-request", "approvalsReviewer": "user"}


class CodexDriver:
    name = "codex"
    program = "codex"

    def run(self, turn: Turn, supervisor: Supervisor, attendant: Attendant) -> Reply:
        turn = replace(turn, confinement=guarding_program(self.program, turn.environment, turn.confinement))
        launch = enclosure.launch(self.program, turn)
        with (
            enclosure.placeholders_removed(turn.confinement),
            server.connect(launch.argv, launch.environment, supervisor) as peer,
        ):
            config = server.user_config(peer)
            earlier = _require_thread(peer, turn.thread) if turn.thread else None
            if earlier:  # a fork would otherwise take these from the user's settings
                config = replace(config, model_provider=earlier.model_provider)
                turn = replace(turn, model=turn.model or earlier.model, effort=turn.effort or earlier.reasoning_effort)
            if problem := server.login_problem(peer, config, turn.environment):
                raise RunError("login", problem)
            afterwards = _resting_permissions(turn, earlier)
            spent_before = rollout.tokens_so_far(earlier.path) if earlier else None
            # Codex refuses to reopen a conversation whose saved profile it does not know. So if the run is
            # killed in the instant before `afterwards` is saved, no wider permissions are left in force.
            profile = rollout.OWN_PROFILE_PREFIX + os.urandom(4).hex()
            thread = _open(peer, turn, earlier, settings.for_thread(turn, profile, config))
            attendant.began(thread.id, launch.enforced_by)
            _instruct(peer, turn, thread, config)
            session = Session(peer, turn, attendant, thread, spent_before)
            return session.converse(settings.for_turn(turn, profile), afterwards)

    def find_conversation(
        self, thread: str, environment: Mapping[str, str], supervisor: Supervisor
    ) -> Conversation | None:
        with self._connect(environment, supervisor) as peer:
            found = server.find_thread(peer, thread)
        return Conversation(found.id, found.cwd, found.model) if found else None

    def login_problem(self, environment: Mapping[str, str], supervisor: Supervisor) -> str | None:
        with self._connect(environment, supervisor) as peer:
            return server.login_problem(peer, server.user_config(peer), environment)

    def resume_command(self, thread: str) -> list[str]:
        return [self.program, "resume", thread]

    def _connect(self, environment: Mapping[str, str], supervisor: Supervisor) -> AbstractContextManager[Peer]:
        return server.connect(server.command(self.program, environment), environment, supervisor)


def _require_thread(peer: Peer, thread: str) -> Thread:
    found = server.find_thread(peer, thread)
    if found is None:
        raise RunError(
            "thread-gone",
            f"Codex's conversation {thread} has been deleted or archived. Bring it back with "
            f"`codex unarchive {thread}`, or give the task another with --thread.",
        )
    return found


def _resting_permissions(turn: Turn, earlier: Thread | None) -> Message:
    """What a person finds who opens the conversation later."""
    if earlier:
        return rollout.saved_permissions(earlier.path) or _NARROWEST
    return _NARROWEST if turn.confinement.sandbox == "read-only" else _NARROWEST | {"permissions": ":workspace"}


def _open(peer: Peer, turn: Turn, earlier: Thread | None, config: Message) -> Thread:
    params: Message = {**_NARROWEST, "cwd": turn.confinement.folder, "model": turn.model, "config": config}
    if earlier is None:
        return peer.call("thread/start", params, AboutThread).thread
    params |= {"threadId": earlier.id, "excludeTurns": True, "modelProvider": earlier.model_provider}
    try:
        return peer.call("thread/resume", params, AboutThread).thread
    except RemoteError as error:
        if "active writer" not in error.fault.message:
            raise
    return peer.call("thread/fork", params, AboutThread).thread


def _instruct(peer: Peer, turn: Turn, thread: Thread, config: UserConfig) -> None:
    """Codex leaves out the instruction files of a project that it does not trust."""
    names = ("AGENTS.override.md", "AGENTS.md", *config.project_doc_fallback_filenames)
    text = project_instructions(turn.confinement, names)
    if text and not rollout.remembers(thread.path, text):
        message = {"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]}
        peer.call("thread/inject_items", {"threadId": thread.id, "items": [message]}, object)
