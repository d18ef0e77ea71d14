"""Lends opencode's login files to a sandboxed run. An entry added to one could name code to load."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from rotina.model.limits import MEGABYTE

_TOKENS = ("refresh", "access", "expires", "tokens")


@contextlib.contextmanager
def lent_logins(real: Path, copy: Path) -> Iterator[None]:
    """A copy of a login file. Only renewed tokens come back, since the old ones may no longer work."""
    lent = _logins(real)
    replace_file(copy, msgspec.json.encode(lent))
    try:
        yield
    finally:
        returned, logins = {} if copy.is_symlink() else _logins(copy), _logins(real)
        renewed = {
            name: login | {key: returned[name][key] for key in _TOKENS if key in login and key in returned[name]}
            for name, login in logins.items()
            if login == lent.get(name) and name in returned
        }
        if logins | renewed != logins:
            replace_file(real.resolve(), msgspec.json.encode(logins | renewed))


def _logins(path: Path) -> dict[str, dict[str, Any]]:
    if not path.is_file() or path.stat().st_size > MEGABYTE:
        return {}
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, dict[str, Any]])
    except (OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        return {}


def replace_file(path: Path, content: bytes) -> None:
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
        draft.write(content)
    os.replace(draft.name, path)
