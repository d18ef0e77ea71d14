"""The stated limits on input, and the checks that refuse it quickly."""

import re

import msgspec

from rotina.model.errors import InvalidError

MEGABYTE = 1024 * 1024
MAX_TEXT_BYTES = MEGABYTE
MAX_HANDOFF_BYTES = 10 * MEGABYTE
MAX_JSON_DEPTH = 64
MAX_CHAIN_DEPTH = 8
KEPT_OUTPUT_BYTES = MEGABYTE

_STRING_OR_BRACKET = r'"(?:[^"\\]++|\\.?)*+"?|[\[\]{}]'


def check_size(what: str, size: int, limit: int = MAX_TEXT_BYTES) -> None:
    if size > limit:
        raise InvalidError(f"{what} is over the limit of {limit // MEGABYTE} MB. Make it smaller.")


def check_depth(what: str, text: str) -> None:
    """Refuse deep nesting before a parser recurses into it."""
    if text.count("[") + text.count("{") <= MAX_JSON_DEPTH:
        return
    depth = 0
    for token in re.finditer(_STRING_OR_BRACKET, text, re.DOTALL):
        first = text[token.start()]
        depth += (first in "[{") - (first in "]}")
        if depth > MAX_JSON_DEPTH:
            raise InvalidError(f"{what} is nested deeper than {MAX_JSON_DEPTH} levels. Flatten it.")


def parse_json(what: str, text: str, limit: int = MAX_TEXT_BYTES) -> object:
    check_size(what, len(text.encode(errors="replace")), limit)
    check_depth(what, text)
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidError(f"{what} is not valid JSON: {error}.") from None


def read_text(path: str, limit: int = MAX_TEXT_BYTES) -> str:
    """A file that a person wrote, with any byte-order mark dropped and line ends made `\\n`."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(limit + 1)
    except UnicodeDecodeError:
        raise InvalidError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None
    check_size(path, len(text.encode()), limit)
    return text
