"""Claude Code's saved conversations, and who has them open."""

import contextlib
import re
from collections.abc import Mapping
from pathlib import Path

import msgspec
from msgspec import Struct, field

from rotina.agents.claude.profile import config_folder
from rotina.agents.contract import Conversation
from rotina.model.errors import RunError
from rotina.processes.supervisor import Supervisor

_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


class _Speech(Struct):
    model: str | None = None


class _Record(Struct):
    cwd: str | None = None
    message: _Speech = field(default_factory=_Speech)


class _Live(Struct, rename="camel"):
    session_id: str | None = None


def find(thread: str, environment: Mapping[str, str]) -> Conversation | None:
    thread = thread.lower()
    if not re.fullmatch(_ID, thread):
        return None
    folder = model = None
    for path in config_folder(environment).glob(f"projects/*/{thread}.jsonl"):
        try:
            with path.open("rb") as lines:
                for record in map(_decode, lines):
                    folder = folder or record.cwd  # later ones follow the shell's `cd`
                    if record.message.model not in (None, "<synthetic>"):
                        model = record.message.model
        except OSError as error:
            raise RunError("setup", f"Cannot read the conversation {path}: {error.strerror}.") from None
    return Conversation(thread, folder, model) if folder else None


def may_be_open(thread: str, program: str, environment: Mapping[str, str], supervisor: Supervisor) -> bool:
    """Claude Code lets a second process resume an open conversation, and one of the two loses its turn."""
    # Asking it takes as long as starting it, and it answers from the record that each of its processes keeps.
    with contextlib.suppress(OSError):
        records = [path for path in (config_folder(environment) / "sessions").iterdir() if path.suffix == ".json"]
        if all(b'"sessionId"' in text and thread.encode() not in text for text in map(Path.read_bytes, records)):
            return False
    listed = supervisor.run([program, "agents", "--json"], "/", environment)
    try:
        return _Live(thread) in msgspec.json.decode(listed.output, type=list[_Live])
    except msgspec.DecodeError:
        return True


def _decode(line: bytes) -> _Record:
    with contextlib.suppress(msgspec.DecodeError, UnicodeError):  # a killed process leaves half a line
        return msgspec.json.decode(line, type=_Record)
    return _Record()
