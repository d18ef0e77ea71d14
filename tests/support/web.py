"""A real `rotina web`, called as a program would and seen as a browser would."""

import http.client
import json
import re
import shutil
from typing import NamedTuple

from rotina.service import access

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Site:
    """Call it like `site("POST /api/tasks", {"name": ...})`. It sends an API token unless told otherwise."""

    def __init__(self, rotina, **settings):
        self.rotina = rotina
        self.process = rotina.spawn("web", "--port", "0", "--no-open", **settings)
        self.link = re.search(r"http://\S+", self.process.stdout.readline())[0]
        self.url = self.link.partition("/inbox")[0]
        self.port = int(self.url.rpartition(":")[2])
        self.token = access.create(rotina.context, "token", f"tests-{self.process.pid}")

    def __call__(self, route, body=None, *, expect=200, token=True, headers=None):
        token = self.token if token is True else token
        connection = self.connect()
        encoded = json.dumps(body) if isinstance(body, dict | list) else body
        sent = {**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})}
        connection.request(*route.split(), encoded, sent)
        response = connection.getresponse()
        reply = Reply(response.status, response.headers, response.read().decode())
        connection.close()
        assert expect in (None, reply.status), f"{route}: {reply.status} {reply.text[-2000:]}"
        return reply

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def new_link(self):
        return f"{self.url}/inbox#sign-in={access.new_link_code(self.rotina.context)}"


def launch_chromium(playwright):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on the PATH."
    return playwright.chromium.launch(executable_path=program, args=_QUIET)
