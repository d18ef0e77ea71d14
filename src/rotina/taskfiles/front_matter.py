"""YAML front matter, read and written as text: to YAML's own types, `9:00` is 540 and `on` is true."""

import re
from collections.abc import Iterator, Mapping
from typing import TypeAlias

import yaml
from msgspec import Struct

from rotina.model.errors import InvalidError, RotinaError

Value: TypeAlias = "str | list[Value] | dict[str, Value] | None"

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DEEPEST = 4
_OPENING = r"\s*-{3,}[ \t]*\n"
_CLOSING = r"(?m)^(?:-{3,}|\.\.\.)[ \t]*$"
# To YAML these begin an alias or are reserved, but here they can only be cron.
_BARE_CRON = r"(?mi)^(when[ \t]*:[ \t]+)([*@][^'#\n]*(?:(?<! )#\d)?)"
_NULLS = ("null", "Null", "NULL")
_QUOTE_IT = "If the value is plain text, put it in single quotes."


class Document(Struct):
    values: dict[str, Value]
    lines: dict[str, int]  # of each key
    body: str
    body_line: int


def at_line(path: str, line: int | None, message: object, kind: type[RotinaError] = InvalidError) -> RotinaError:
    return kind(f"{path}, line {line}: {message}" if line else f"{path}: {message}")


def has_front_matter(text: str) -> bool:
    return re.match(_OPENING, text) is not None


def read_document(path: str, text: str) -> Document:
    header, first_line, body = split_document(path, text)
    reader = _Reader(path, re.sub(_BARE_CRON, r"\1'\2' ", header), first_line)
    return Document(reader.read(), reader.lines, body.rstrip(), text.count("\n", 0, len(text) - len(body)) + 1)


def split_document(path: str, text: str) -> tuple[str, int, str]:
    """The front matter, the number of its first line, and the body."""
    opening = re.match(_OPENING, text)
    if not opening:
        raise at_line(path, 1, "there is no front matter. Begin with a line of ---, the options, and another ---.")
    first_line = opening[0].count("\n") + 1
    closing = re.compile(_CLOSING).search(text, opening.end())
    if not closing:
        raise at_line(path, first_line - 1, "the front matter never ends. Put a line of --- after the options.")
    return text[opening.end() : closing.start()], first_line, text[closing.end() :].lstrip()


class _Reader:
    """Builds values from the parser's events, so that no alias is ever expanded and every key has its line."""

    def __init__(self, path: str, header: str, first_line: int) -> None:
        self._path, self._header, self._first_line = path, header, first_line
        self._rows = header.split("\n")
        self._events: Iterator[yaml.Event] = yaml.parse(header, _Loader)
        self.lines: dict[str, int] = {}

    def read(self) -> dict[str, Value]:
        try:
            next(self._events)
            if isinstance(next(self._events), yaml.StreamEndEvent):
                return {}
            first = next(self._events)
            if not isinstance(first, yaml.MappingStartEvent):
                raise self._fault(first, "expected options, one to a line, with a space after the colon: `when: …`.")
            values = self._mapping(0)
            if not isinstance(last := list(self._events)[1], yaml.StreamEndEvent):
                raise self._fault(last, "a line of --- has more on it. Leave the dashes alone on their line.")
            return values
        except yaml.MarkedYAMLError as error:
            # A quote or bracket that is never closed is noticed far from where it was opened.
            mark = error.problem_mark if "block" in (error.context or "block") else error.context_mark
            row = min(mark.line if mark else 0, len(self._rows) - 1)
            advice = "Indent with spaces, not tabs." if self._rows[row].startswith("\t") else _QUOTE_IT
            raise at_line(self._path, self._first_line + row, f"not valid YAML ({error.problem}). {advice}") from None
        except yaml.reader.ReaderError as error:
            row = self._header.count("\n", 0, max(self._header.find(chr(error.character)), 0))
            raise at_line(self._path, self._first_line + row, "there is a control character. Remove it.") from None

    def _mapping(self, depth: int) -> dict[str, Value]:
        found: dict[str, Value] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise self._fault(event, f"expected a name before the colon. {_QUOTE_IT}")
            if key in found:
                raise self._fault(event, f"'{key}' is set twice. Keep one; several values go in a list.")
            if not depth:
                self.lines[key] = self._line(event)
            found[key] = self._value(next(self._events), depth)
        return found

    def _value(self, event: yaml.Event, depth: int) -> Value:
        # Left to YAML, `if: ! test -f x` would lose its `!`.
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            raise self._fault(event, f"YAML reads a leading !, & or * as a tag, anchor or alias. {_QUOTE_IT}")
        if isinstance(event, yaml.ScalarEvent):
            return event.value if event.style else self._unquoted(event)
        if depth >= _DEEPEST:
            raise self._fault(event, f"this is nested too deeply. {_QUOTE_IT}")
        if isinstance(event, yaml.MappingStartEvent):
            return self._mapping(depth + 1)
        items = []
        while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(item, depth + 1))
        return items

    def _unquoted(self, event: yaml.ScalarEvent) -> str | None:
        """Refuses what looks cut short by a comment: `Restock shelf #12`, `echo "a # b"`."""
        text, end = event.value, event.end_mark
        row = self._rows[end.line] if end and end.line < len(self._rows) else ""
        comment = end and re.compile(r"[ \t]+#(\S?)").match(row, end.column)
        if text and comment and (comment[1] or text.count('"') % 2 or text.count("'") % 2):
            raise self._fault(
                event, "YAML drops all from the #. Put the value in quotes or, for a comment, a space after the #."
            )
        return None if text in _NULLS else text

    def _line(self, event: yaml.Event) -> int:
        return self._first_line + (event.start_mark.line if event.start_mark else 0)

    def _fault(self, event: yaml.Event, message: str) -> RotinaError:
        return at_line(self._path, self._line(event), message)


def write_document(values: Mapping[str, str | list[str]], body: str) -> str:
    events = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), yaml.MappingStartEvent(None, None, True)]
    for key, value in values.items():
        events.append(_scalar(key))
        if isinstance(value, list):
            events += [yaml.SequenceStartEvent(None, None, True), *map(_scalar, value), yaml.SequenceEndEvent()]
        else:
            events.append(_scalar(value))
    events += [yaml.MappingEndEvent(), yaml.DocumentEndEvent(), yaml.StreamEndEvent()]
    header = yaml.emit(events, allow_unicode=True, width=2**30)
    return f"---\n{header}---\n" + (f"{body}\n" if body else "")


def _scalar(text: str) -> yaml.ScalarEvent:
    needs_quotes = text in _NULLS or text.endswith("\n") or not text.replace("\n", "").isprintable()
    return yaml.ScalarEvent(
        None, None, (True, True), text, style='"' if needs_quotes else "|" if "\n" in text else None
    )
