"""A model on loopback that plays a script to whichever real agent calls it.

Each wire format is a module beside this one, with three functions:

    aside(request)         a Response if the request is not the script's business (a title), else None
    tool_results(request)  {call id: text} for every tool result in the request
    respond(step, request) the Response that plays any step but `Hang`
"""

import contextlib
import importlib
import json
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# What every reply reports. The input includes the cached tokens.
INPUT_TOKENS = 1000
CACHED_TOKENS = 200
OUTPUT_TOKENS = 50

_WIRES = {"/messages": "anthropic", "/responses": "responses"}


@dataclass
class Shell:
    command: str
    escalate: bool = False  # ask to run it outside the sandbox


@dataclass
class Write:
    path: object
    content: str


@dataclass
class Read:
    path: object


@dataclass
class Ask:
    question: str
    choices: tuple = ("Yes", "No")


@dataclass
class CallMcp:
    server: str
    tool: str
    arguments: dict = field(default_factory=dict)


@dataclass
class Call:
    """Any tool, by one agent's own name for it."""

    tool: str
    arguments: dict = field(default_factory=dict)


@dataclass
class Answer:
    """The structured final answer."""

    value: dict


@dataclass
class Say:
    text: str


@dataclass
class HttpError:
    status: int


@dataclass
class UsageLimit:
    resets_at: int  # milliseconds since the epoch


@dataclass
class Hang:
    """No reply until the model is closed."""


@dataclass
class ModelRequest:
    path: str
    headers: dict  # by lower-case name
    body: dict
    arrived: float  # time.time()

    @property
    def text(self):
        """The whole body, for asking whether the model was told something."""
        return json.dumps(self.body, ensure_ascii=False)


@dataclass
class Response:
    status: int
    body: bytes
    headers: dict

    @classmethod
    def json(cls, status, document, headers=None):
        return cls(status, json.dumps(document).encode(), {"content-type": "application/json", **(headers or {})})

    @classmethod
    def events(cls, events, headers=None):
        """Server-sent events, each named by its `type`."""
        body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return cls(200, body.encode(), {"content-type": "text/event-stream", **(headers or {})})


class ScriptedModel:
    """Use it in a `with` block. `url` has no path: Anthropic's clients add /v1, OpenAI's expect it."""

    def __init__(self):
        self.requests = []
        self._steps = deque()
        self._last = None
        self._results = {}
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *steps):
        """Replace the steps that are left. One may be a function from the request to a step.

        A final error or `Say` is repeated, since agents retry the one and insist after the other.
        Any other script that runs out is an HTTP 400.
        """
        with self._changed:
            self._steps, self._last = deque(steps), None

    @property
    def tool_results(self):
        """The text of every tool result that the model was shown, in order, each once."""
        with self._changed:
            return list(self._results.values())

    def wait_for_request(self, number=1, timeout=60):
        """The request with that number, counted from 1, once it has arrived."""
        with self._changed:
            arrived = self._changed.wait_for(lambda: len(self.requests) >= number, timeout)
            assert arrived, f"The model had {len(self.requests)} requests, not {number}."
            return self.requests[number - 1]

    def _reply_to(self, request):
        name = next((name for end, name in _WIRES.items() if request.path.endswith(end)), None)
        if name is None:
            return Response.json(404, {})
        wire = importlib.import_module(f"tests.support.{name}")
        if response := wire.aside(request):
            return response
        with self._changed:
            self._results.update(wire.tool_results(request))
            self.requests.append(request)
            step = self._next_step()
            self._changed.notify_all()
        if callable(step):
            step = step(request)
        if isinstance(step, Hang):
            self._closed.wait()
            step = HttpError(503)
        return wire.respond(step, request)

    def _next_step(self):
        if self._steps:
            self._last = self._steps.popleft()
        elif not isinstance(self._last, HttpError | UsageLimit | Say):
            self._last = HttpError(400)
        return self._last


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = ModelRequest(urlsplit(self.path).path, headers, body, time.time())
        self._send(self.server.model._reply_to(request))

    def do_GET(self):
        self._send(Response.json(404, {}))

    def _send(self, response):
        with contextlib.suppress(ConnectionError):  # the agent was stopped
            self.send_response(response.status)
            for name, value in {**response.headers, "content-length": len(response.body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(response.body)

    def log_message(self, *_):
        pass
