"""JSON lines over a program's standard input and output."""

from collections import deque
from typing import Any

import msgspec

from rotina.model.errors import RunError
from rotina.model.limits import MEGABYTE
from rotina.processes.process import Process

Message = dict[str, Any]

_LONGEST_LINE = 64 * MEGABYTE
_KEPT_NOISE = 2000


class JsonLines:
    def __init__(self, process: Process, name: str) -> None:
        self.process = process
        self._name = name
        self._partial = bytearray()
        self._lines: deque[bytearray] = deque()
        self._noise = b""

    def send(self, message: Message) -> None:
        self.process.write(msgspec.json.encode(message) + b"\n")

    def receive(self) -> Message:
        """The next message. A program that ends first fails the run, with its last words."""
        while True:
            while self._lines:
                if message := self._decode(self._lines.popleft()):
                    return message
            chunk = self.process.read()
            if chunk is None:
                raise self._ended()
            if chunk.is_error:
                self._keep_noise(chunk.data)
            else:
                self._split(chunk.data)

    def _split(self, data: bytes) -> None:
        self._partial += data
        if b"\n" in data:
            *lines, self._partial = self._partial.split(b"\n")
            self._lines.extend(lines)
        elif len(self._partial) > _LONGEST_LINE:
            raise RunError("agent", f"{self._name} sent a line of over {_LONGEST_LINE // MEGABYTE} MB.")

    def _decode(self, line: bytearray) -> Message | None:
        try:
            return msgspec.json.decode(line, type=Message)
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            self._keep_noise(bytes(line) + b"\n")
            return None

    def _keep_noise(self, data: bytes) -> None:
        self._noise = (self._noise + data)[-_KEPT_NOISE:]

    def _ended(self) -> RunError:
        self._keep_noise(bytes(self._partial))
        said = self._noise.decode(errors="replace").strip()
        ending = f"{self._name} ended with exit status {self.process.wait()} before it had answered."
        return RunError("agent", f"{ending} It said: {said}" if said else ending)
