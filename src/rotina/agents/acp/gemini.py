"""What Rotina knows of Gemini CLI."""

import contextlib
import glob
from collections.abc import Iterator, Mapping
from pathlib import Path

from rotina.agents.acp.driver import AcpDriver
from rotina.agents.acp.launch import Launch, extended, home_of, mirror, own_folder
from rotina.agents.acp.planting import ProjectGuard
from rotina.agents.contract import Attendant, Conversation, Turn
from rotina.agents.instructions import project_instructions
from rotina.model.limits import read_text
from rotina.processes.supervisor import Supervisor

# In an untrusted folder it loads no hooks, settings or MCP servers, but no instructions either.
_UNTRUSTED = {"GEMINI_CLI_TRUST_WORKSPACE": "false"}


class GeminiDriver(AcpDriver):
    asks_about_everything = True

    def find_conversation(
        self, thread: str, environment: Mapping[str, str], supervisor: Supervisor
    ) -> Conversation | None:
        projects = glob.escape(f"{_home(environment)}/.gemini/tmp")
        for chat in glob.glob(f"{projects}/*/chats/session-*-{glob.escape(thread[:8])}.json*"):
            root = Path(chat).parents[1] / ".project_root"
            if root.is_file() and not root.is_symlink():
                return Conversation(thread, read_text(str(root)).strip())
        return None

    def resume_command(self, thread: str) -> list[str]:
        return [self.program, f"--resume={thread}"]

    @contextlib.contextmanager
    def _launching(self, turn: Turn, supervisor: Supervisor, attendant: Attendant) -> Iterator[Launch]:
        confinement, environment = turn.confinement, turn.environment | _UNTRUSTED
        guard = ProjectGuard(confinement, ".gemini")
        if confinement.sandboxed:
            # It writes beside its settings, so it gets a home of links. Only its conversations are shared.
            real = _home(environment)
            chats = own_folder(f"{real}/.gemini/tmp")
            home = mirror(real, f"{turn.scratch}/home", without=[".gemini"])
            mirror(f"{real}/.gemini", f"{home}/.gemini", without=["projects.json", "history"])
            environment |= {"GEMINI_CLI_HOME": home, "GEMINI_SANDBOX": "false"}
            guarded = [f"{real}/.gemini", own_folder(f"{chats}/bin"), *guard.read_only]
            confinement = extended(confinement, writable=[home, chats], read_only=guarded)
        instructions = project_instructions(confinement, ["GEMINI.md"])
        with guard.standing():
            yield Launch(
                argv=self._command,
                environment=environment,
                confinement=confinement,
                preface=f"{instructions}\n\n" if instructions else "",
                patrol=guard.patrol,
            )


def _home(environment: Mapping[str, str]) -> str:
    return environment.get("GEMINI_CLI_HOME") or home_of(environment)
