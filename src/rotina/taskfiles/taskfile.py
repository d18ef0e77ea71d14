"""A task as a Markdown file: its options as front matter, its prompt as the body."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from rotina.model.errors import InvalidError, RotinaError
from rotina.model.limits import read_text
from rotina.model.options import field_named, read_values, spelled
from rotina.taskfiles.front_matter import Document, Value, at_line, read_document, write_document

STANDARD_INPUT = "-"

_SUFFIXES = (".md", ".markdown")
_PAIRS = ("env", "filter")


class TaskFile(Struct):
    path: str
    name: str
    values: dict[str, Any]  # as `read_values` gives them
    lines: dict[str, int]  # by field

    @property
    def folder(self) -> str:
        """Where the file really lies or, for a pipe, the current folder."""
        if self.path == STANDARD_INPUT or not os.path.isfile(self.path):
            return "."
        return os.path.dirname(os.path.realpath(self.path) if os.path.islink(self.path) else self.path)

    def blamed(self, error: RotinaError) -> RotinaError:
        """The error, at the line of the first option that it names or quotes."""
        message, mentions = _loosely(error), []
        for field, line in self.lines.items():
            flag = re.search(rf"--{spelled(field)}(?![\w-])", message)
            quoted = message.find(f"'{_loosely(self.values.get(field, self.name))[:100]}")
            mentions += [(place, line) for place in (flag.start() if flag else -1, quoted) if place >= 0]
        return at_line(self.path, min(mentions)[1] if mentions else None, error, type(error))


def _loosely(value: object) -> str:
    """Errors quote a value after tidying it."""
    return " ".join(str(value).lower().replace("_", " ").split())


def located(path: str, folder: str | None) -> str:
    """Not the real path: messages should name what was typed, and a pipe has none."""
    return path if path == STANDARD_INPUT else os.path.join(folder or "", os.path.expanduser(path))


def read_source(path: str) -> str:
    return read_text("/dev/stdin" if path == STANDARD_INPUT else path)


def find_task_files(paths: Iterable[str]) -> list[str]:
    """The files named, and the Markdown files in and below the folders named. Each comes once."""
    found: dict[object, str] = {}
    for path in paths:
        inside = list(_markdown_in(path)) if os.path.isdir(path) else [path]
        if not inside:
            raise InvalidError(f"There is no task file in {path}. Their names end in .md.")
        for each in inside:
            found.setdefault(os.path.abspath(each), each)
    return list(found.values())


def _markdown_in(folder: str) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InvalidError(f"Cannot read {error.filename}: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in sorted(names):
            if name.lower().endswith(_SUFFIXES) and not name.lower().startswith((".", "readme.")):
                yield os.path.join(parent, name)


def read_task_file(path: str) -> TaskFile:
    document = read_document(path, read_source(path))
    given, lines = options_of(path, document)
    name = given.pop("name", None) or os.path.splitext(os.path.basename(path))[0]
    if not isinstance(name, str):
        raise at_line(path, lines["name"], "the name must be text.")
    values = {}
    for field, value in given.items():
        try:
            values.update(read_values({field: value}))
        except InvalidError as error:
            raise at_line(path, lines[field], error) from None
    return TaskFile(path, unicodedata.normalize("NFC", name), values, lines)


def options_of(path: str, document: Document) -> tuple[dict[str, Value], dict[str, int]]:
    """The unchecked values by field, with the name and the body, and the line of each."""
    given: dict[str, Value] = {}
    lines: dict[str, int] = {}
    for key, value in document.values.items():
        line = document.lines[key]
        try:
            field = "name" if key.lower() == "name" else field_named("-".join(key.split()))
        except InvalidError as error:
            raise at_line(path, line, error) from None
        if field in given:
            raise at_line(path, line, f"'{key}' is set twice, first on line {lines[field]}. Keep one.")
        if field in _PAIRS and isinstance(value, dict) and all(isinstance(each, str) for each in value.values()):
            value = [f"{name}={each}" for name, each in value.items()]
        given[field], lines[field] = value, line
    if document.body:
        if other := next((field for field in ("prompt", "command") if given.get(field)), None):
            message = (
                f"text below the front matter is the prompt, but line {lines[other]} already gives a {other}. "
                "Keep one; notes go in the front matter, after a #."
            )
            raise at_line(path, document.body_line, message)
        given["prompt"], lines["prompt"] = document.body, document.body_line
    return given, lines


def write_task_file(name: str, options: Mapping[str, Any]) -> str:
    """`options` are as `mask_options` gives them."""
    values = {
        option: value if isinstance(value, str | list) else str(value).lower() for option, value in options.items()
    }
    # A body has no escapes, and its line ends are not kept.
    fits_body = not re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", options.get("prompt", ""))
    body = str(values.pop("prompt", "")) if fits_body else ""
    return write_document({"name": name, **values}, body)
