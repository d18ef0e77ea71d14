"""Loopback receivers for notifications and pings, and stand-ins for programs that belong to a desktop."""

import email
import email.policy
import json
import socket
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from aiosmtpd.controller import Controller


class Received(NamedTuple):
    path: str
    headers: dict
    body: str


class Webhook(ThreadingHTTPServer):
    """It stores every request, and then does what `reply` says: a status and a body, "drop" or "hang"."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.received = []
        self.reply = (200, "OK")
        self.released = threading.Event()
        self.url = f"json://127.0.0.1:{self.server_port}/secret-path"
        self.ping_url = f"http://127.0.0.1:{self.server_port}/secret-check"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def messages(self):
        return [json.loads(each.body) for each in self.received]

    def close(self):
        self.released.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        reply = self.server.reply
        self.server.received.append(Received(self.path, dict(self.headers), body))
        if reply == "hang":
            self.server.released.wait()
        elif reply != "drop":
            self.send_response(reply[0])
            self.end_headers()
            self.wfile.write(reply[1].encode())

    def log_message(self, *_):
        pass


class MailServer(Controller):
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        super().__init__(self, hostname="127.0.0.1", port=port, server_hostname="localhost", ready_timeout=60)
        self.mails = []
        self.url = f"mailto://127.0.0.1:{port}?from=rotina@example.test&to=ana@example.test"
        self.start()

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        self.mails.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"


def stand_in(folder, name, script=""):
    """A program that keeps its arguments and then runs Python `script`. Returns a function that lists its calls."""
    folder.mkdir(parents=True, exist_ok=True)
    calls = folder / f"{name}.calls"
    calls.write_text("")
    record = f"import json, sys\nwith open({str(calls)!r}, 'a') as log: print(json.dumps(sys.argv[1:]), file=log)"
    (folder / name).write_text(f"#!{sys.executable} -IS\n{record}\n{script}")
    (folder / name).chmod(0o755)
    return lambda: [json.loads(line) for line in calls.read_text().splitlines()]
