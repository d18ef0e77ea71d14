"""What the importers share: a job in Rotina's terms, and a way to read one that loses no key."""

import contextlib
import os
import re
import shlex
import unicodedata
from collections.abc import Iterator, Mapping
from datetime import UTC
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from rotina import schedules
from rotina.model.errors import InvalidError
from rotina.model.instants import iso
from rotina.model.limits import parse_json
from rotina.taskfiles.taskfile import read_source

Kind = TypeVar("Kind")

_LONGEST_NAME = 60
_DIGITS_OF_AN_INSTANT = (12, 13, 14)  # with fewer, it would be in seconds


class Source(Struct, frozen=True):
    path: str | None  # None is where that scheduler keeps its jobs
    environment: Mapping[str, str]
    current_folder: str
    now: int
    zone: str
    is_system_table: bool = False

    @property
    def user_home(self) -> str:
        return self.environment.get("HOME") or os.path.expanduser("~")

    def folder(self, variable: str, usual: str) -> str:
        return self.environment.get(variable) or os.path.join(self.user_home, usual)


class Job(Struct, kw_only=True):
    where: str  # for a person
    switch_off: str
    title: str = ""
    identity: tuple[object, ...] = ()  # the same at the next import
    options: dict[str, Any] = {}  # by field; None is unset
    environment: dict[str, str] | None = None  # in place of the importing shell's
    notes: list[str] = []  # all that did not carry over
    refusal: str | None = None
    ended: str | None = None  # why it would not run at the source either

    @property
    def name(self) -> str:
        title = unicodedata.normalize("NFC", self.title.lower())
        return re.sub(r"[\W_]+", "-", title)[:_LONGEST_NAME].strip("-") or "imported"

    @contextlib.contextmanager
    def translating(self) -> Iterator[None]:
        """A fault refuses this job alone."""
        try:
            yield
        except InvalidError as error:
            self.refusal = str(error)

    def once_at(self, instant: int, now: int) -> None:
        self.options["when"] = exact(instant)
        if instant <= now:
            self.ended = f"It was a one-off for {exact(instant)}, which has passed."

    def note_if_off(self, is_on: bool | None) -> None:
        if is_on is False:
            self.notes.append("It is switched off at the source.")

    def note_unread(self, *records: "Record") -> None:
        if keys := [key for record in records for key in record.unread()]:
            self.notes.append(f"Not carried over: {', '.join(keys)}. If one of these is a condition, add it as a gate.")


class Record:
    """A foreign object that knows which of its keys nobody asked for. Their letter case does not matter."""

    def __init__(self, found: object, prefix: str = "") -> None:
        if not isinstance(found, dict):
            raise InvalidError(f"'{prefix.rstrip('.') or 'the job'}' is missing, or is not an object with keys.")
        self._left = {_folded(key): (key, value) for key, value in found.items()}
        self._prefix = prefix
        if len(self._left) < len(found):
            raise InvalidError("a key is set twice, in two spellings. Keep one.")

    def take(self, key: str, kind: type[Kind]) -> Kind | None:
        _, value = self._left.pop(_folded(key), (key, None))
        try:
            return None if value in (None, "") else msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            raise InvalidError(f"'{self._prefix}{key}' cannot be read: {error}.") from None

    def need(self, key: str, kind: type[Kind]) -> Kind:
        if (value := self.take(key, kind)) is None:
            raise InvalidError(f"It has no '{self._prefix}{key}'.")
        return value

    def instant(self, key: str, zone: str = "UTC") -> int | None:
        """From milliseconds since 1970, or from ISO 8601."""
        if not (typed := self.take(key, object)):
            return None
        text = str(typed).removesuffix(".0")
        if not text.isdecimal():
            return schedules.parse_instant(text, zone)
        if len(text) not in _DIGITS_OF_AN_INSTANT:
            raise InvalidError(f"'{self._prefix}{key}' is {text[:30]}, which is not a time in milliseconds.")
        return int(text)

    def word(self, key: str) -> str:
        return (self.take(key, str) or "").strip().lower()

    def inner(self, key: str) -> "Record":
        return Record(self.take(key, object), f"{self._prefix}{key}.")

    def ignore(self, *keys: str) -> None:
        """For the source's own bookkeeping."""
        for key in keys:
            self._left.pop(_folded(key), None)

    def unread(self) -> list[str]:
        return [self._prefix + key for key, value in self._left.values() if value not in (None, "", [], {})]


def _folded(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "")


def read_json(path: str) -> object:
    return parse_json(path, read_source(path))


def listed(path: str, document: object, key: str) -> list[object] | None:
    """The array that the document is, or holds under `key`."""
    try:
        return document if isinstance(document, list) else Record(document).take(key, list[object])
    except InvalidError as error:
        raise InvalidError(f"{path}: {error}") from None


def exact(instant: int) -> str:
    return iso(instant, UTC).replace(".000", "")


def fed(command: str, given: str) -> str:
    """A simple command with text on its standard input, which Rotina otherwise closes."""
    return f"printf %s {shlex.quote(given)} | {command}"
