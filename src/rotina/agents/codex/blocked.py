"""Works out what was turned down without anyone being asked."""

import contextlib
import re

import msgspec

from rotina.agents.denials import shows_denial
from rotina.model.permissions import Confinement

_COMMAND_IN_SCRIPT = r"""\bcmd["']?\s*:\s*(["'`])((?:\\.|(?!\1)[^\\])*)\1"""
_FORBIDDEN_BY_RULE = r"exec_command failed.*Rejected\((?!.{0,2}rejected by user)"
_LINE_BREAK_IN_JSON = r'\\n|"output":"|"}'
_AS_JSON = {'"': '\\"', "\n": "\\n", "\t": "\\t", "\\'": "'", "\\`": "`", "\\$": "$"}


class Blocked:
    def __init__(self, confinement: Confinement) -> None:
        self._confinement = confinement
        self._subjects: dict[str, None] = {}
        # Of the model's current call: the commands that became items, their output, and what it was shown.
        self._with_item: list[str] = []
        self._outputs: list[str] = []
        self._shown = ""

    def subjects(self) -> tuple[str, ...]:
        return tuple(self._subjects)

    def add(self, subject: str) -> None:
        self._subjects[subject] = None

    def was_asked(self, subject: str) -> None:
        """Whatever the answer, it is now the run's to tell."""
        self._subjects.pop(subject, None)

    def started(self, command: str) -> None:
        self._with_item.append(command)

    def finished(self, command: str, output: str, *, asked: bool) -> None:
        self._outputs.append(output)
        if not asked and self._is_denial(output):
            self.add(command)

    def answered(self, source: str, shown: str) -> list[str]:
        """The call's commands that never became items, as happens to those that are stopped at once."""
        self._shown += re.sub(_LINE_BREAK_IN_JSON, "\n", shown)
        if shown.startswith("Script running"):
            return []
        shown = self._shown
        unseen = [command for command in _commands_in(source) if command not in self._with_item]
        unexplained = self._is_denial(shown) and not any(map(self._is_denial, self._outputs))
        forbidden = re.search(_FORBIDDEN_BY_RULE, shown)
        if not unseen and re.search(r"\bexec_command\b", source) and (forbidden or unexplained):
            unseen = [source]  # the command was put together by the script
        if forbidden or self._is_denial(shown):
            for command in unseen:
                self.add(command)
        self._with_item, self._outputs, self._shown = [], [], ""
        return unseen

    def _is_denial(self, output: str) -> bool:
        return shows_denial(output, self._confinement)


def _commands_in(source: str) -> list[str]:
    """Those that are spelt out, in JavaScript or in a function call's JSON."""
    commands = []
    for quote, text in re.findall(_COMMAND_IN_SCRIPT, source, re.DOTALL):
        if quote == "`" and "${" in text:
            continue
        as_json = re.sub(r"""\\.|["\n\t]""", lambda part: _AS_JSON.get(part[0], part[0]), text)
        with contextlib.suppress(msgspec.DecodeError):
            commands.append(msgspec.json.decode(f'"{as_json}"', type=str))
    return commands
