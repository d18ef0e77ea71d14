"""Reads the format's files as people and chat assistants really write them, and writes them clean."""

import hashlib
import json
import math
import re
from collections.abc import Callable
from datetime import datetime
from enum import Enum
from functools import cache
from typing import Any, TypeVar

import msgspec

from rotina.handoff.contract import Document, Input, keyword
from rotina.model.errors import InvalidError
from rotina.model.instants import to_instant
from rotina.model.limits import MAX_HANDOFF_BYTES, check_depth, check_size

D = TypeVar("D", bound=Document)

_FENCE = r"^[ \t]*(?:```|~~~)[^\n`]*$"
_YES_OR_NO = {"sim": True, "yes": True, "true": True, "nao": False, "no": False, "false": False}
_NULL_IS_WRITTEN = ("motivo", "erro", "ocorrencia_prevista", "resultado")


def decode(what: str, content: bytes) -> str:
    check_size(what, len(content), MAX_HANDOFF_BYTES)
    try:
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InvalidError(f"{what}, line {line}: not UTF-8 text. Save it as UTF-8.") from None


def unfence(text: str) -> str:
    """What a code fence holds, if the text has just one, on the lines where it stood."""
    pieces = re.split(_FENCE, text, maxsplit=3, flags=re.MULTILINE)
    if len(pieces) == 3:
        return "\n" * pieces[0].count("\n") + pieces[1]
    on_one_line = re.fullmatch(r"```(?:json)?(.*)```", text.strip(), re.DOTALL | re.IGNORECASE)
    return on_one_line[1] if on_one_line and len(pieces) < 3 else text


def parse(what: str, text: str) -> Any:
    text = unfence(text)
    if not text.strip():
        raise InvalidError(f"{what} is empty. If it is still being synced, wait; if not, fill it in.")
    check_depth(what, text)
    try:
        value = json.loads(text, object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
        json.dumps(value, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        raise InvalidError(f"{what}, line {error.lineno}: {_syntax_advice(error)}") from None
    except UnicodeEncodeError:
        raise InvalidError(f"{what} has half of a \\u escape pair. Type the character itself.") from None
    except ValueError as error:
        raise InvalidError(f"{what}: {error}.") from None
    return value


def read(kind: type[D], what: str, content: bytes) -> D:
    return convert(kind, what, parse(what, decode(what, content)))


def convert(kind: type[D], what: str, value: object) -> D:
    if not isinstance(value, dict):
        raise InvalidError(f"{what} should be one JSON object, between {{ and }}.")
    known, unknown = _sort_keys(kind, what, value)
    fields = _fields(kind)
    if missing := [key for key, field in fields.items() if field.required and key not in known]:
        raise InvalidError(f"{what} has no {', '.join(missing)}. Fill that in.")
    values = {fields[key].name: _convert_value(what, fields[key], item) for key, item in known.items()}
    return kind(**values, unknown=unknown)


def to_data(document: Document) -> dict[str, Any]:
    data: dict[str, Any] = {}
    for key, field in _fields(type(document)).items():
        value = getattr(document, field.name)
        if key == "insumos":
            data[key] = [to_data(item) for item in value]
        elif value is not None or key in _NULL_IS_WRITTEN:
            data[key] = value.value if isinstance(value, Enum) else value
    return data | document.unknown


def encode(document: Document) -> bytes:
    return (json.dumps(to_data(document), ensure_ascii=False, indent=2) + "\n").encode(errors="replace")


def digest(value: object) -> str:
    """Of the content alone, so that saving a file again in another way is not an edit."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def words(value: object) -> str:
    """Any value of a file as text for a person."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "; ".join(value)
    return json.dumps(value, ensure_ascii=False)


def instant_of(text: str | None) -> int | None:
    """None unless it is ISO 8601: a time typed in another way is not worth a guess."""
    try:
        typed = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return to_instant(typed.astimezone()) if 1970 < typed.year < 9999 else None


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


@cache
def _fields(kind: type[Document]) -> dict[str, msgspec.structs.FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(kind) if field.name != "unknown"}


def _sort_keys(kind: type[D], what: str, value: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    known: dict[str, Any] = {}
    unknown: dict[str, Any] = {}
    for typed, item in value.items():
        key = keyword(typed)
        if key not in _fields(kind):
            unknown[typed] = item
        elif key in known and known[key] != item:
            raise InvalidError(f"{what} gives {key} twice, with different values. Keep one.")
        elif not is_blank(item) and (item not in ([], {}) or not _fields(kind)[key].required):
            known[key] = item
    return known, unknown


def _convert_value(what: str, field: msgspec.structs.FieldInfo, value: Any) -> Any:
    key = field.encode_name
    if key == "insumos":
        return [_input(f"{what}, insumo {n}", item) for n, item in enumerate(_listed(value), 1)]
    if field.name == "result" and not isinstance(field.type, type(Enum)):
        return value
    choices = field.type if isinstance(field.type, type(Enum)) else None
    tidy: Callable[[Any], Any] = _keyword if choices else _TIDY.get(key, _text)
    try:
        return msgspec.convert(tidy(value), field.type)
    except msgspec.ValidationError as error:
        wanted = f"Use one of {', '.join(choice.value for choice in choices)}" if choices else error
        raise InvalidError(f"{what}: {key} cannot be {words(value)[:80]!r}. {wanted}.") from None


def _input(what: str, value: object) -> Input:
    return convert(Input, what, {"local": value} if isinstance(value, str) else value)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _text(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip()
    return str(value) if type(value) in (int, float) else value


def _keyword(value: Any) -> Any:
    return keyword(value) if isinstance(value, str) else value


def _number(value: Any) -> Any:
    match = re.fullmatch(r"[rR]?([0-9]{1,18})(?:\.0+)?", str(_text(value)))
    return int(match[1]) if match else value


def _yes_or_no(value: Any) -> Any:
    return _YES_OR_NO.get(keyword(value), value) if isinstance(value, str) else value


_TIDY: dict[str, Callable[[Any], Any]] = {
    "revisao": _number,
    "execucao": _number,
    "invalida_anterior": _yes_or_no,
}


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for key, value in pairs:
        if merged.setdefault(key, value) != value:
            raise ValueError(f"the key {key!r} is given twice, with different values. Keep one")
    return merged


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:20]} is not a number that JSON can hold. Put it in quotes")
    return number


def _syntax_advice(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :].strip()
    if not after or error.msg.startswith("Unterminated"):
        return "the JSON stops short. If it is still being synced, wait; if not, complete it."
    if after[0] in "“”‘’'":
        return f'JSON takes only straight double quotes ("), not {after[0]}. Replace them.'
    if (after[0] in "]}" and before.endswith(",")) or "trailing comma" in error.msg:
        return "JSON allows no comma before a closing bracket. Remove it."
    cause = error.msg.removesuffix(" at")
    return f"not valid JSON at column {error.colno} ({cause[0].lower()}{cause[1:]}). Mend it there."
