"""Decides each tool call: what the run's limits allow goes ahead, and the rest is put to the attendant.

A call passes two points. A hook sees every one first and can only tighten; then Claude Code applies the
user's denials and hands on whatever it would ask a person about.
"""

import os
from pathlib import PurePath

from msgspec.structs import replace

from rotina.agents.claude.requests import EDIT_TOOLS, NETWORK_TOOLS, describe, request_for, subject_of
from rotina.agents.claude.shell import Shell
from rotina.agents.claude.wire import NAME, Question, ToolUse
from rotina.agents.contract import Attendant
from rotina.agents.denials import shows_denial
from rotina.agents.shapes import read_as
from rotina.agents.transport import Message
from rotina.model.permissions import Confinement, Request

_NEVER_ASKED = ("StructuredOutput", "AskUserQuestion")
_REFUSED_BY_RULE = "denied by your permission settings"
_VIOLATIONS = "<sandbox_violations>"
_MOST_LINKS = 40


class Gate:
    def __init__(self, confinement: Confinement, shell: Shell, attendant: Attendant) -> None:
        self._confinement = confinement
        self._shell = shell
        self._attendant = attendant
        self._blocked: dict[str, None] = {}
        self._settled: set[str] = set()  # calls that were denied on request, or let out of the sandbox
        self._asked_for_network = False

    def blocked(self) -> tuple[str, ...]:
        return tuple(self._blocked)

    def screen(self, use: ToolUse) -> Message:
        """The hook's answer."""
        if refusal := self._refusal(use):
            decision = {"permissionDecision": "deny", "permissionDecisionReason": refusal}
        elif use.tool_name not in _NEVER_ASKED and self._goes_beyond(use):
            decision = {"permissionDecision": "ask"}  # even if a skill has allowed the tool
        else:
            return {}
        return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}

    def decide(self, use: ToolUse) -> Message:
        """The answer to a permission request."""
        if use.tool_name == "AskUserQuestion":
            return self._answer(use)
        if refusal := self._refusal(use):
            return _deny(refusal)
        goes_beyond = self._goes_beyond(use)
        # The user's own `ask` rules, and files such as .mcp.json that other programs act on.
        is_delicate = use.decision_reason_type == "rule" or (
            use.decision_reason_type == "safetyCheck" and use.tool_name in EDIT_TOOLS
        )
        if goes_beyond or is_delicate:
            decision = self._attendant.ask(request_for(use))
            self._asked_for_network |= use.tool_name == "SandboxNetworkAccess"
            self._blocked.pop(describe(use), None)
            if goes_beyond or not decision.allowed:
                self._settled.add(use.tool_use_id)
            if not decision.allowed:
                return _deny(decision.text)
        stays = use.tool_name == "Bash" and not goes_beyond
        return _allow(self._shell.confined(use.input) if stays else use.input)

    def finished(self, use: ToolUse, output: str, *, failed: bool) -> None:
        if use.tool_name != "Bash":
            is_denial = failed and _REFUSED_BY_RULE in output
        elif self._asked_for_network:
            is_denial = shows_denial(output, replace(self._confinement, network=True))
        else:
            is_denial = shows_denial(output, self._confinement) or _VIOLATIONS in output.splitlines()
        self._asked_for_network = False
        if is_denial:
            self.turned_down(use)

    def turned_down(self, use: ToolUse) -> None:
        """Kept only if the attendant does not know of it."""
        if use.tool_use_id not in self._settled:
            self._blocked[describe(use)] = None

    def _refusal(self, use: ToolUse) -> str | None:
        """What no one can allow."""
        if use.tool_name == "Agent" and use.input.get("isolation"):
            return "A scheduled run makes no worktrees of its own. Start the subagent without isolation."
        if use.tool_name == "Bash" and self._goes_beyond(use) and not self._shell.may_leave:
            return "Claude Code's settings let no command leave the sandbox."
        if use.tool_name not in ("Read", *EDIT_TOOLS) or not self._confinement.sandboxed:
            return None
        path = subject_of(use)
        if not os.path.isabs(path) or "\0" in path:
            return "Give an absolute path."
        if self._confinement.access_to(path) == "none" or _leads_into_a_process(path):
            return f"{path} is hidden from this run."
        return None

    def _goes_beyond(self, use: ToolUse) -> bool:
        if not self._confinement.sandboxed:
            return True  # so that the task's deny rules see every call
        if use.tool_name == "Bash":
            return use.input.get("dangerouslyDisableSandbox") not in (None, False, "false")
        if use.tool_name in EDIT_TOOLS:
            return self._confinement.access_to(subject_of(use)) != "write"
        if use.tool_name in NETWORK_TOOLS:
            return not self._confinement.network
        return use.tool_name not in ("Read", "Skill", "Agent")

    def _answer(self, use: ToolUse) -> Message:
        answers = {}
        self._settled.add(use.tool_use_id)
        for asked in read_as(use.input.get("questions"), list[Question], NAME):
            choices = tuple(option.label for option in asked.options)
            request = Request(kind="question", tool=use.tool_name, subject=asked.question, choices=choices)
            decision = self._attendant.ask(request)
            if not decision.allowed:
                return _deny(decision.text)
            answers[asked.question] = decision.text
        return _allow(use.input | {"answers": answers})


def _allow(call: Message) -> Message:
    return {"behavior": "allow", "updatedInput": call}


def _deny(reason: str) -> Message:
    return {"behavior": "deny", "message": reason or "This was denied."}


def _leads_into_a_process(path: str) -> bool:
    """Whether it passes through /proc or /dev/fd, which mean one thing here and another to Claude Code."""
    pending, here = list(reversed(PurePath(path).parts)), "/"
    links = 0
    while pending and links < _MOST_LINKS:
        step = os.path.normpath(os.path.join(here, pending.pop())).replace("//", "/")
        if step in ("/proc", "/dev/fd"):
            return True
        if os.path.islink(step):
            pending += reversed(PurePath(os.readlink(step)).parts)
            links += 1
        else:
            here = step
    return bool(pending)
