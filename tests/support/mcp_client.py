"""A bare MCP client of the real `rotina mcp`."""

import itertools
import json
import subprocess


class McpClient:
    def __init__(self, rotina, *options, env=None):
        self.process = rotina.spawn("mcp", *options, stdin=subprocess.PIPE, env=env)
        self._ids = itertools.count(1)
        self._replies = {}
        client = {"name": "test", "version": "1"}
        self.greeting = self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.notify("notifications/initialized")

    def notify(self, method, **params):
        self._write({"method": method, "params": params})

    def send(self, method, **params):
        """Returns the id by which to `receive` the reply."""
        self._write({"id": (number := next(self._ids)), "method": method, "params": params})
        return number

    def receive(self, number):
        while number not in self._replies:
            message = json.loads(self.process.stdout.readline())
            self._replies[message.get("id")] = message
        return self._replies[number]["result"]

    def has_reply(self, number):
        return number in self._replies

    def request(self, method, **params):
        return self.receive(self.send(method, **params))

    def begin(self, tool, meta=None, /, **arguments):
        return self.send("tools/call", name=tool, arguments=arguments, _meta=meta or {})

    def finish(self, number):
        result = self.receive(number)
        assert not result["isError"], result
        return json.loads(result["content"][0]["text"])

    def __call__(self, tool, meta=None, /, **arguments):
        return self.finish(self.begin(tool, meta, **arguments))

    def refusal(self, tool, meta=None, /, **arguments):
        result = self.receive(self.begin(tool, meta, **arguments))
        assert result["isError"], result
        return result["content"][0]["text"]

    def _write(self, message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)
