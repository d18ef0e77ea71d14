"""A synchronous JSON-RPC peer: while it waits for a result, it serves what the other side sends."""

from collections.abc import Callable
from itertools import count
from typing import Any, TypeVar

from msgspec import Struct

from rotina.agents.shapes import read_as
from rotina.agents.transport import JsonLines, Message
from rotina.model.errors import RunError

T = TypeVar("T")

# Takes a method and its parameters. For a request it returns the result, or None if it has no such method.
Handler = Callable[[str, Message], Message | None]

_NO_SUCH_METHOD = -32601


class Fault(Struct):
    code: int = 0
    message: str = ""
    data: Any = None


class RemoteError(RunError):
    """The other side answered a call with an error."""

    def __init__(self, name: str, method: str, fault: Fault) -> None:
        super().__init__("agent", f"{name} refused {method}: {fault.message}")
        self.fault = fault


class _Envelope(Struct):
    id: int | str | None = None
    method: str | None = None
    params: Message | None = None
    result: Any = None
    error: Fault | None = None


class Peer:
    def __init__(self, lines: JsonLines, name: str, handler: Handler = lambda *_: None) -> None:
        self.handler = handler
        self._lines = lines
        self._name = name
        self._ids = count(1)
        self._answers: dict[int | str | None, _Envelope] = {}

    def notify(self, method: str, params: Message) -> None:
        self._send(method=method, params=params)

    def call(self, method: str, params: Message, result: type[T]) -> T:
        """Raises `RemoteError` if the other side refuses. A handler may call too."""
        asked = next(self._ids)
        self._send(id=asked, method=method, params=params)
        self.serve_until(lambda: asked in self._answers)
        answer = self._answers.pop(asked)
        if answer.error:
            raise RemoteError(self._name, method, answer.error)
        return self.read(answer.result, result)

    def serve_until(self, done: Callable[[], object]) -> None:
        while not done():
            self._serve()

    def read(self, value: object, shape: type[T]) -> T:
        return read_as(value, shape, self._name)

    def _serve(self) -> None:
        message = self.read(self._lines.receive(), _Envelope)
        if message.method is None:
            self._answers[message.id] = message
            return
        result = self.handler(message.method, message.params or {})
        if message.id is None:
            return
        if result is None:
            self._send(id=message.id, error=Fault(_NO_SUCH_METHOD, f"Rotina has no {message.method}."))
        else:
            self._send(id=message.id, result=result)

    def _send(self, **fields: object) -> None:
        self._lines.send({"jsonrpc": "2.0", **fields})
