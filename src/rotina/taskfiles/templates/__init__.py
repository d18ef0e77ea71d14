"""The templates: task files beside this module, with a description and `{{placeholders}}`."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from rotina.model.errors import InvalidError, did_you_mean
from rotina.model.limits import read_text
from rotina.model.options import OPTIONS, field_named, spelled
from rotina.taskfiles.front_matter import read_document
from rotina.taskfiles.taskfile import options_of

_FOLDER = os.path.dirname(__file__)


class Placeholder(Struct, frozen=True):
    name: str
    help: str
    default: str | None = None  # without one, it must be filled in


class Template(Struct, frozen=True):
    name: str
    description: str
    placeholders: list[Placeholder]
    options: dict[str, str]  # by the names of the flags, not yet filled in

    def filled(self, settings: Mapping[str, str]) -> dict[str, str]:
        """Its options by field. A value that lands in a shell line is quoted, so it stays one word of text."""
        values = self._values(settings)
        words = {name: _as_word(value) for name, value in values.items()}
        fields = {field_named(option): text for option, text in self.options.items()}
        return {
            field: _substituted(text, words if OPTIONS[field].placeholder == "CMD" else values)
            for field, text in fields.items()
        }

    def _values(self, settings: Mapping[str, str]) -> dict[str, str]:
        values = {each.name: each.default or "" for each in self.placeholders}
        for typed, value in settings.items():
            if (name := typed.strip().lower()) not in values:
                known = f"It has {', '.join(values)}." if values else "It has none."
                raise InvalidError(f"The template {self.name} has no placeholder '{typed}'. {known}")
            values[name] = value.strip() or values[name]
        if unfilled := [each for each in self.placeholders if not values[each.name]]:
            wanted = "".join(f"\n  --set {each.name}=…  {each.help}" for each in unfilled)
            raise InvalidError(f"The template {self.name} has a placeholder that is not filled in. Add:{wanted}")
        return values


def _substituted(text: str, values: Mapping[str, str]) -> str:
    return re.sub(r"\{\{(\w+)\}\}", lambda found: values[found[1]], text)


def _as_word(value: str) -> str:
    return f"~/{shlex.quote(value[2:])}" if value.startswith("~/") else shlex.quote(value)


def template_names() -> list[str]:
    return sorted(name.removesuffix(".md") for name in os.listdir(_FOLDER) if name.endswith(".md"))


def load_template(typed: str) -> Template:
    name, known = typed.strip().lower().replace("_", "-"), template_names()
    if name not in known:
        raise InvalidError(f"There is no template '{typed}'.{did_you_mean(name, known)} Use one of {', '.join(known)}.")
    path = os.path.join(_FOLDER, f"{name}.md")
    document = read_document(path, read_text(path))
    about: dict[str, Any] = {key: document.values.pop(key) for key in ("description", "placeholders")}
    options = {spelled(field): value for field, value in options_of(path, document)[0].items()}
    return msgspec.convert({"name": name, **about, "options": options}, Template)
