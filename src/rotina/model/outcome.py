"""How a run ended: everything that the one transaction which finishes it must write."""

from typing import Literal

from msgspec import Struct, field

from rotina.model.definition import Definition
from rotina.model.transcript import EntryKind, Usage

Trigger = Literal["schedule", "manual", "event"]
EndState = Literal["succeeded", "failed", "stopped", "interrupted", "skipped", "missed"]
RunState = Literal["queued", "running", "waiting", EndState]
VerdictKind = Literal["nothing", "finding", "finished", "gave-up"]


class Piece(Struct, frozen=True):
    """A stretch of a run's output. Positions count bytes from its start, so a gap is what was cut."""

    position: int
    kind: EntryKind
    data: bytes


class FollowUp(Struct, frozen=True):
    definition: Definition
    due_at: int


class Outcome(Struct, kw_only=True):
    run_id: int
    state: EndState = "succeeded"
    reason: str | None = None
    summary: str = ""
    verdict: VerdictKind | None = None
    next_step: str | None = None
    problems: list[str] = []  # what needs a look although the run may have succeeded
    notices: list[str] = []  # told to the person whatever the task's --report
    exit_code: int | None = None
    folder: str | None = None
    thread: str | None = None
    enforced_by: str | None = None
    usage: Usage = field(default_factory=Usage)
    agent_answered: bool = False  # proves the login good and the usage limit over
    resets_at: int | None = None
    output: list[Piece] = []  # what is not stored yet
    gate_state: str | None = None  # these two are remembered only if the run succeeded
    gate_lines: list[str] = []
    follow_up: FollowUp | None = None
    poll: dict[str, list[str]] | None = None

    def end(self, state: EndState, reason: str | None, summary: str) -> None:
        self.state, self.reason, self.summary = state, reason, summary
