"""Codex's own record of a conversation, for the few facts that its protocol leaves out."""

import contextlib
import mmap
import os
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Struct

from rotina.agents.codex.wire import Tokens
from rotina.agents.transport import Message
from rotina.model.instants import to_instant

T = TypeVar("T")

OWN_PROFILE_PREFIX = "rotina-"


class _Record(Struct, Generic[T]):
    timestamp: datetime
    payload: T


class _Profile(Struct):
    id: str


class _Settings(Struct):
    approval_policy: Any
    approvals_reviewer: str = "user"
    active_permission_profile: _Profile | None = None
    permission_profile: Message = {}


class _SettingsApplied(Struct):
    thread_settings: _Settings


class _Count(Struct):
    input_tokens: int
    output_tokens: int


class _Counts(Struct):
    total_token_usage: _Count


class _TokenCount(Struct):
    info: _Counts


class _Part(Struct):
    text: str = ""


class _Exchange(Struct):
    type: str
    name: str = ""
    input: str = ""
    arguments: str = ""
    output: str | list[_Part] = ""


def saved_permissions(path: str) -> Message | None:
    """The permissions that a person last gave the conversation, as `thread/settings/update` takes them."""
    applied = (event.thread_settings for event in _backwards(path, "thread_settings_applied", _SettingsApplied))
    for settings in chain(applied, _backwards(path, "turn_context", _Settings)):
        approvals = {
            "approvalPolicy": settings.approval_policy,
            "approvalsReviewer": settings.approvals_reviewer,
        }
        named = settings.active_permission_profile
        if named is None:
            return approvals | {"sandboxPolicy": _sandbox_policy(settings.permission_profile)}
        if not named.id.startswith(OWN_PROFILE_PREFIX):
            return approvals | {"permissions": named.id}
    return None


def tokens_so_far(path: str) -> Tokens | None:
    for count in _backwards(path, "token_count", _TokenCount):
        total = count.info.total_token_usage
        return Tokens(total.input_tokens, total.output_tokens)
    return None


def remembers(path: str, text: str) -> bool:
    """Whether the model was told `text` since the conversation was last summarised."""
    with _mapped(path) as data:
        return data.rfind(msgspec.json.encode(text)) > data.rfind(b'"type":"compacted"')


class ToolCalls:
    """Follows the calls that are added to a rollout from now on."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._source = ""
        with _mapped(path) as data:
            self._offset = len(data)

    def answered(self, before: float) -> Iterator[tuple[str, str]]:
        """Each call that was answered before that instant: what the model wrote, and what it was shown."""
        with _mapped(self._path) as data:
            while end := data.find(b"\n", self._offset) + 1:
                record = _decode(data[self._offset : end], _Exchange)
                if record and to_instant(record.timestamp) >= before:
                    return
                self._offset = end
                match record and record.payload:
                    case _Exchange("custom_tool_call" | "function_call") as call if call.name != "wait":
                        self._source = call.input or call.arguments
                    case _Exchange("custom_tool_call_output" | "function_call_output", output=output):
                        parts = [_Part(output)] if isinstance(output, str) else output
                        yield self._source, "".join(part.text for part in parts)


def _sandbox_policy(profile: Message) -> Message:
    """Whatever is not understood comes out narrower."""
    if profile.get("type") == "disabled":
        return {"type": "dangerFullAccess"}
    network = {"networkAccess": profile.get("network") == "enabled"}
    roots, special = [], []
    for entry in profile.get("file_system", {}).get("entries", []):
        match entry:
            case {"access": "write", "path": {"path": root}}:
                roots.append(root)
            case {"access": "write", "path": {"value": {"kind": kind}}}:
                special.append(kind)
    if not roots and "project_roots" not in special:
        return {"type": "readOnly", **network}
    temporary = {
        "excludeSlashTmp": "slash_tmp" not in special,
        "excludeTmpdirEnvVar": "tmpdir" not in special,
    }
    return {"type": "workspaceWrite", "writableRoots": roots, **network, **temporary}


def _backwards(path: str, kind: str, shape: type[T]) -> Iterator[T]:
    """The records of one kind, newest first. A rollout can be large, and the answer is near its end."""
    with _mapped(path) as data:
        start = len(data)
        while (found := data.rfind(f'"type":"{kind}"'.encode(), 0, start)) >= 0:
            start = data.rfind(b"\n", 0, found) + 1
            if record := _decode(data[start : data.find(b"\n", found)], shape):
                yield record.payload


def _decode(line: bytes, shape: type[T]) -> _Record[T] | None:
    try:
        return msgspec.json.decode(line, type=_Record[shape])  # type: ignore[valid-type]
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


@contextlib.contextmanager
def _mapped(path: str) -> Iterator[mmap.mmap | bytes]:
    """A new conversation has no file until its first turn."""
    if not os.path.exists(path) or not os.path.getsize(path):
        yield b""
        return
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield data
