"""What every driver is given and gives back, whatever its protocol."""

from collections.abc import Mapping
from typing import Any, Protocol

from msgspec import Struct

from rotina.model.permissions import Confinement, Decision, Request
from rotina.model.transcript import Entry, Usage
from rotina.processes.supervisor import Supervisor


class Turn(Struct, frozen=True, kw_only=True):
    """One message to an agent and the limits on its answer."""

    prompt: str
    schema: dict[str, Any]  # JSON Schema of the answer: strict, every key required
    confinement: Confinement
    environment: dict[str, str]  # the whole of it; the program is looked up on its PATH
    scratch: str  # an empty folder for the driver's own files, which the run cannot write
    may_ask: bool  # whether a request to leave the sandbox has any chance of being allowed
    has_deny_rules: bool = False  # then even at full access every command must come through `ask`
    model: str | None = None
    effort: str | None = None
    thread: str | None = None  # the conversation to wake; None starts one
    mcp: tuple[str, ...] = ()
    budget_usd: float | None = None


class Reply(Struct, frozen=True, kw_only=True):
    """A turn that completed with no error."""

    text: str  # the last message
    structured: object = None  # the answer to `schema`, where the protocol carries one; not validated
    blocked: tuple[str, ...] = ()  # commands and edits that the sandbox or the agent itself turned down


class Conversation(Struct, frozen=True):
    id: str
    folder: str
    model: str | None = None


class Attendant(Protocol):
    """The run, as a driver sees it. Any of these may raise to end the turn."""

    def began(self, thread: str, enforced_by: str) -> None:
        """The conversation in use, which differs from `Turn.thread` if that had to be forked."""

    def note(self, entry: Entry) -> None: ...

    def spent(self, usage: Usage) -> None:
        """This turn's total so far, without what the conversation spent before it."""

    def ask(self, request: Request) -> Decision:
        """Blocks until a rule, the policy, a person or the deadline decides."""


class Driver(Protocol):
    """Speaks to one agent program.

    Failures are `RunError`s whose reason is `setup`, `login`, `usage-limit`, `budget`, `thread-gone`
    or `agent`.
    """

    name: str
    program: str

    def run(self, turn: Turn, supervisor: Supervisor, attendant: Attendant) -> Reply: ...

    def find_conversation(
        self, thread: str, environment: Mapping[str, str], supervisor: Supervisor
    ) -> Conversation | None: ...

    def login_problem(self, environment: Mapping[str, str], supervisor: Supervisor) -> str | None:
        """What is wrong with the login and its fix, found without calling a model."""

    def resume_command(self, thread: str) -> list[str]:
        """How a person opens the conversation in the agent's own terminal program."""
