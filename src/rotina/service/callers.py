"""The context for a call from a person's agent: which conversation it comes from, and whether from a run."""

import contextlib
import os
from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rotina.ledger import conversations
from rotina.service.agents import THREAD_VARIABLES
from rotina.service.context import Context

_CLAUDE, _CODEX = THREAD_VARIABLES["claude"], THREAD_VARIABLES["codex"]


class _ClaudeSession(Struct, rename="camel"):
    session_id: str


def for_agent(context: Context, codex_thread: str | None = None) -> Context:
    """`context` is of a process that the agent started. Codex names its conversation with each call instead."""
    environment = dict(context.environment)
    inherited = {name: environment.pop(name) for name in (_CLAUDE, _CODEX) if name in environment}
    if codex_thread:
        environment[_CODEX] = codex_thread
        environment["PATH"] = os.pathsep.join(filter(_outlives_codex, os.get_exec_path(environment)))
        # Codex passes on few variables, so a run's may not have come.
        if run_id := conversations.run_in(context.db, codex_thread):
            environment["ROTINA_RUN"] = str(run_id)
    elif _CLAUDE in inherited:
        environment[_CLAUDE] = _claudes_conversation(environment) or inherited[_CLAUDE]
    else:
        environment |= inherited
    return replace(context, environment=environment, folder=context.resolve(), by_agent=True)


def _outlives_codex(folder: str) -> bool:
    """Codex puts folders of its own before the person's PATH."""
    return not os.path.basename(folder).startswith(("codex-arg0", "codex-path"))


def _claudes_conversation(environment: Mapping[str, str]) -> str | None:
    """Its variable goes stale: after /clear or /resume, Claude Code keeps the servers that it had started."""
    import psutil

    from rotina.agents.claude.profile import config_folder

    for process in psutil.Process().parents():
        with contextlib.suppress(OSError, msgspec.DecodeError):
            record = (config_folder(environment) / "sessions" / f"{process.pid}.json").read_bytes()
            return msgspec.json.decode(record, type=_ClaudeSession).session_id
    return None
