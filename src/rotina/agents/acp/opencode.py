"""What Rotina knows of opencode."""

import contextlib
import functools
import sys
from collections.abc import Iterator, Mapping

from msgspec import structs

from rotina.agents.acp import opencode_config as config
from rotina.agents.acp.driver import AcpDriver
from rotina.agents.acp.launch import Launch, extended
from rotina.agents.acp.opencode_state import State, spent
from rotina.agents.acp.planting import ProjectGuard
from rotina.agents.contract import Attendant, Conversation, Turn
from rotina.model.transcript import Entry
from rotina.processes.supervisor import Supervisor


class OpencodeDriver(AcpDriver):
    reports_cost = True
    takes_mcp = True

    def find_conversation(
        self, thread: str, environment: Mapping[str, str], supervisor: Supervisor
    ) -> Conversation | None:
        folder = State(environment).folder_of(thread)
        return Conversation(thread, folder) if folder else None

    def resume_command(self, thread: str) -> list[str]:
        return [sys.executable, "-P", "-m", "rotina.agents.acp.opencode_state", thread]

    @contextlib.contextmanager
    def _launching(self, turn: Turn, supervisor: Supervisor, attendant: Attendant) -> Iterator[Launch]:
        state = State(turn.environment)
        if turn.thread and not state.folder_of(turn.thread):
            raise self._gone(turn.thread)
        launch = Launch(
            argv=self._command,
            environment=turn.environment | config.variables(turn),
            confinement=turn.confinement,
            meter=functools.partial(spent, state.database),
        )
        if not turn.confinement.sandboxed:
            if turn.thread:
                state.bring_home(turn.thread, supervisor)
            yield launch
            return
        guard = ProjectGuard(turn.confinement, config.PROJECT_FOLDER, config.PROJECT_FILES)
        plugins = config.project_plugins(turn.confinement.folder, turn.environment)
        if plugins:
            attendant.note(Entry("note", f"Hidden, so that no plugin is loaded: {', '.join(plugins)}"))
        guarded = [*guard.read_only, *config.user_folders(turn.environment), *state.folders]
        confinement = extended(turn.confinement, read_only=guarded, hidden=plugins)
        launch = structs.replace(launch, confinement=confinement, patrol=guard.patrol)
        with guard.standing(), state.kept_apart(launch, turn.thread, turn.scratch, supervisor) as apart:
            yield apart
