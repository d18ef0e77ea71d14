"""Puts a tool call into words: the exact command, the path with a real diff, the address."""

import contextlib
import difflib
import os

import msgspec

from rotina.agents.claude.wire import ToolUse
from rotina.model.errors import InvalidError
from rotina.model.limits import read_text
from rotina.model.permissions import Request

EDIT_TOOLS = ("Write", "Edit", "NotebookEdit")
NETWORK_TOOLS = ("SandboxNetworkAccess", "WebFetch", "WebSearch")

_SUBJECT_KEYS = {
    "Bash": "command",
    "Read": "file_path",
    "Write": "file_path",
    "Edit": "file_path",
    "NotebookEdit": "notebook_path",
    "SandboxNetworkAccess": "host",
    "WebFetch": "url",
    "WebSearch": "query",
}


def subject_of(use: ToolUse) -> str:
    key = _SUBJECT_KEYS.get(use.tool_name)
    return use.text(key) if key else msgspec.json.encode(use.input).decode()


def describe(use: ToolUse) -> str:
    return subject_of(use) if use.tool_name == "Bash" else f"{use.tool_name} {subject_of(use)}"


def request_for(use: ToolUse) -> Request:
    tool, subject = use.tool_name, subject_of(use)
    if tool == "Bash":
        return Request(kind="command", tool=tool, subject=subject, why=use.text("description"))
    if tool in EDIT_TOOLS:
        real = os.path.realpath(subject)  # a person approves the file that will change, not a link to it
        return Request(kind="edit", tool=tool, subject=real, diff=_diff(use, real), why=use.decision_reason)
    return Request(kind="network" if tool in NETWORK_TOOLS else "tool", tool=tool, subject=subject)


def _diff(use: ToolUse, path: str) -> str:
    before, label = "", f"{path} (replaced whole)" if os.path.lexists(path) else os.devnull
    with contextlib.suppress(InvalidError):
        if os.path.isfile(path):
            before, label = read_text(path), path
    old, new = use.text("old_string"), use.text("new_string")
    if use.tool_name == "Write":
        after = use.text("content")
    elif use.tool_name == "NotebookEdit":
        before, after = "", use.text("new_source")
        label = f"{path} ({use.text('edit_mode') or 'replace'} cell {use.text('cell_id')})"
    elif old in before:
        after = before.replace(old, new, -1 if use.input.get("replace_all") else 1)
    else:
        before, after, label = old, new, path
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), label, path, lineterm="")
    return "".join(f"{line}\n" for line in lines)
