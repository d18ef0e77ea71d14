"""Puts Codex's items into words: the exact command, a real diff, a line of the transcript."""

import os
import shlex

import msgspec

from rotina.agents.codex.wire import Change, Item
from rotina.model.permissions import Confinement

_SHELLS = ("sh", "bash", "dash", "zsh")


def shell_line(command: str, confinement: Confinement) -> str:
    """The line inside `/bin/bash -c '...'`.

    The model may name any program as its shell. One that it could have written stays in view.
    """
    try:
        shell, option, line = shlex.split(command)
    except ValueError:
        return command
    is_shell = os.path.isabs(shell) and os.path.basename(shell) in _SHELLS and option in ("-c", "-lc")
    planted = confinement.sandboxed and confinement.access_to(shell) == "write"
    return line if is_shell and not planted else command


def paths(changes: list[Change]) -> list[str]:
    return [path for change in changes for path in (change.path, change.kind.move_path) if path]


def diff(changes: list[Change]) -> str:
    return "".join(map(_diff_of, changes))


def mcp_name(server: str, tool: str) -> str:
    return f"mcp__{server}__{tool}"


def as_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def call_text(item: Item, confinement: Confinement) -> str | None:
    match item.type:
        case "commandExecution":
            return shell_line(item.command, confinement)
        case "fileChange":
            return f"apply_patch {' '.join(paths(item.changes))}"
        case "mcpToolCall":
            return f"{mcp_name(item.server, item.tool)} {as_json(item.arguments)}"
        case "imageView":
            return f"view_image {item.path}"
    return None


def result_text(item: Item) -> str | None:
    if item.status == "declined":
        return "Denied."
    match item.type:
        case "commandExecution":
            status = f"Exit status {item.exit_code}." if item.exit_code else ""
            return f"{(item.aggregated_output or '').rstrip()}\n{status}".strip()
        case "fileChange":
            return diff(item.changes) if item.status == "completed" else "The edit failed."
        case "mcpToolCall":
            return as_json(item.error or item.result)
    return None


def _diff_of(change: Change) -> str:
    """Codex gives hunks for an update, and only the content for a file that is added or deleted."""
    if change.kind.type == "update":
        return f"--- {change.path}\n+++ {change.kind.move_path or change.path}\n{change.diff}"
    lines = change.diff.removesuffix("\n").split("\n")
    if change.kind.type == "delete":
        head, sign = f"--- {change.path}\n+++ {os.devnull}\n@@ -1,{len(lines)} +0,0 @@\n", "-"
    else:
        head, sign = f"--- {os.devnull}\n+++ {change.path}\n@@ -0,0 +1,{len(lines)} @@\n", "+"
    return head + "".join(f"{sign}{line}\n" for line in lines)
