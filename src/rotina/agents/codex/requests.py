"""Puts Codex's requests and questions to the attendant, and gives back the answers in Codex's form."""

import os
from collections.abc import Callable

from rotina.agents.codex import items
from rotina.agents.codex.blocked import Blocked
from rotina.agents.codex.wire import Approval, Change, Elicitation, Item, Questions
from rotina.agents.contract import Attendant
from rotina.agents.jsonrpc import Peer
from rotina.agents.transport import Message
from rotina.model.errors import RunError
from rotina.model.permissions import Confinement, Request


class Requests:
    def __init__(
        self,
        peer: Peer,
        confinement: Confinement,
        attendant: Attendant,
        blocked: Blocked,
        steer: Callable[[str], object],
    ) -> None:
        self._peer = peer
        self._confinement = confinement
        self._attendant = attendant
        self._blocked = blocked
        self._steer = steer
        self._edits: dict[str, list[Change]] = {}
        self._asked: set[str] = set()

    def expect(self, item: Item) -> None:
        """A request to edit names its item, and only the item holds the changes."""
        if item.changes:
            self._edits[item.id] = item.changes

    def close(self, item: Item) -> bool:
        """Whether it was a command that had to be asked for."""
        self._edits.pop(item.id, None)
        return item.id in self._asked

    def answer(self, method: str, params: Message) -> Message | None:
        read = self._peer.read
        match method:
            case "item/commandExecution/requestApproval":
                return _decision(self._may_run(read(params, Approval)))
            case "item/fileChange/requestApproval":
                return _decision(self._may_edit(read(params, Approval)))
            case "item/tool/requestUserInput":
                return self._answers(read(params, Questions))
            case "mcpServer/elicitation/request":
                allowed = self._may_call(read(params, Elicitation))
                return {"action": "accept", "content": {}} if allowed else {"action": "decline"}
        return None

    def put_question(self, question: str, choices: list[str]) -> str:
        request = Request(kind="question", tool="request_user_input", subject=question, choices=tuple(choices))
        return self._attendant.ask(request).text or "Nobody answered."

    def _may_run(self, approval: Approval) -> bool:
        self._asked.add(approval.item_id)
        why = approval.reason or ""
        if target := approval.network_approval_context:
            return self._allows(Request(kind="network", tool="network", subject=target.host, why=why))
        command = items.shell_line(approval.command or "", self._confinement)
        if approval.kind == "writeStdin":
            return self._allows(Request(kind="tool", tool="write_stdin", subject=command, why=why))
        if approval.cwd not in (None, self._confinement.folder):
            why = f"In {approval.cwd}. {why}".strip()
        return self._allows(Request(kind="command", tool="exec_command", subject=command, why=why))

    def _may_edit(self, approval: Approval) -> bool:
        if approval.item_id not in self._edits:
            raise RunError("agent", "Codex asked to make an edit that it had not shown.")
        changes = self._edits[approval.item_id]
        paths = items.paths(changes)
        if "none" in map(self._confinement.access_to, paths):  # no answer could bring it into view
            self._blocked.add(f"apply_patch {' '.join(paths)}")
            return False
        # A file that is added over an old one shows only its new lines.
        replaced = [change.path for change in changes if change.kind.type == "add" and os.path.exists(change.path)]
        diff = "".join(f"All that {path} holds now is replaced.\n" for path in replaced) + items.diff(changes)
        why = approval.reason or ""
        return self._allows(Request(kind="edit", tool="apply_patch", subject="\n".join(paths), diff=diff, why=why))

    def _may_call(self, asked: Elicitation) -> bool:
        if not asked.meta or asked.meta.codex_approval_kind != "mcp_tool_call":
            self._blocked.add(f"a form from the MCP server {asked.server}: {asked.message}")
            return False
        tool = items.mcp_name(asked.server, asked.meta.tool_name)
        return self._allows(Request(kind="tool", tool=tool, subject=items.as_json(asked.meta.tool_params)))

    def _allows(self, request: Request) -> bool:
        self._blocked.was_asked(request.subject)
        decision = self._attendant.ask(request)
        if not decision.allowed and decision.text:  # a refusal has no room for words
            self._steer(f"About your request ({request.subject}): {decision.text}")
        return decision.allowed

    def _answers(self, asked: Questions) -> Message:
        answers = {}
        for question in asked.questions:
            choices = [option.label for option in question.options or ()]
            answers[question.id] = {"answers": [self.put_question(question.question, choices)]}
        return {"answers": answers}


def _decision(allowed: bool) -> Message:
    return {"decision": "accept" if allowed else "decline"}
