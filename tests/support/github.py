"""A stand-in for GitHub's pull requests, on loopback, for the real `gh` to talk to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.support.repositories import shell

# gh speaks plain HTTP to this one host name, so a proxy setting brings all its requests here.
ADDRESS = "http://github.localhost/acme/shop.git"


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pulls = []
        proxy = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy, "GH_TOKEN": "dummy"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def host(self, repository):
        """Make `origin` look as if it were here, while git goes on using the bare folder."""
        shell(
            repository,
            f'git config "url.$(git remote get-url origin).insteadOf" {ADDRESS}; git remote set-url origin {ADDRESS}',
        )

    def answer(self, method, path, query, body):
        match method, path.removeprefix("/repos/acme/shop").split("/")[1:]:
            case "GET", []:
                return 200, {"default_branch": "main"}
            case "GET", ["pulls"]:
                wanted = (query["state"][0], query["head"][0])
                return 200, [pull for pull in self.pulls if (pull["state"], f"acme:{pull['head']}") == wanted]
            case "POST", ["pulls"]:
                number = len(self.pulls) + 1
                url = f"http://github.localhost/acme/shop/pull/{number}"
                self.pulls.append({**body, "number": number, "state": "open", "html_url": url})
                return 201, self.pulls[-1]
            case "PATCH", ["pulls", number]:
                self.pulls[int(number) - 1].update(body)
                return 200, self.pulls[int(number) - 1]
        return 404, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def respond(self):
        url = urlsplit(self.path)
        body = json.loads(self.read_body() or "{}")
        if self.headers["Authorization"] == "token dummy":
            status, answer = self.server.answer(self.command, url.path, parse_qs(url.query), body)
        else:
            status, answer = 401, {"message": "Bad credentials"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    do_GET = do_POST = do_PATCH = respond  # noqa: N815

    def log_message(self, *_):
        pass
