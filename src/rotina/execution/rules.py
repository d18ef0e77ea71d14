"""Answers an agent's request in advance, from a task's --allow and --deny rules.

A rule is a tool's name or a command prefix. Doubt never allows: an allow rule covers only a line that can
be read in full, and a deny rule matches wherever its words might be run.
"""

import hashlib
import os
from collections.abc import Sequence

import msgspec

from rotina.execution.shell_words import plain_commands, possible_commands, possible_words
from rotina.model.permissions import Request


def judge(request: Request, allow: Sequence[str], deny: Sequence[str]) -> bool | None:
    """Whether the rules allow the request, or None if they do not say."""
    if request.kind == "question":
        return None
    is_command = request.kind == "command"
    if _names_tool(deny, request) or (is_command and _any_part_matches(request.subject, deny)):
        return False
    if _names_tool(allow, request) or (is_command and _every_part_matches(request.subject, allow)):
        return True
    return None


def fingerprint(request: Request) -> str:
    """The same for two requests that would do the same thing, however the agent argues for them."""
    # Leave to edit a file is leave to edit it again: its diff would never repeat.
    return hashlib.sha256(msgspec.json.encode([request.kind, request.tool, request.subject])).hexdigest()


def _names_tool(rules: Sequence[str], request: Request) -> bool:
    # Letter case counts: `Bash` is a tool, and `bash` a command.
    return any(rule.strip() == request.tool for rule in rules)


def _every_part_matches(line: str, rules: Sequence[str]) -> bool:
    prefixes = [parts[0] for parts in map(plain_commands, rules) if parts and len(parts) == 1]
    commands = plain_commands(line)
    if not commands:
        return False
    return all(any(words[: len(prefix)] == prefix for prefix in prefixes) for words in commands)


def _any_part_matches(line: str, rules: Sequence[str]) -> bool:
    commands = possible_commands(line)
    return any(_might_run(wanted, words) for wanted in map(possible_words, rules) if wanted for words in commands)


def _might_run(wanted: list[str], words: list[str]) -> bool:
    """Whether the program comes anywhere, with the rule's other words after it: `sudo git -C app push`."""
    rest = iter(words)
    has_program = _program_name(wanted[0]) in map(_program_name, rest)
    return has_program and all(word in rest for word in wanted[1:])


def _program_name(word: str) -> str:
    return os.path.basename(word.rpartition("=")[2]).casefold()  # macOS finds `git` as `GIT` too
