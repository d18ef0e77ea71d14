"""Who gets in, and how the server starts."""

import re
import signal
import socket

import psutil
import pytest
from msgspec.structs import replace

from rotina.model.errors import RefusedError
from rotina.model.instants import DAY, MINUTE
from rotina.service import access, catalog
from rotina.web import endpoints, openapi, pages, task_form
from tests.support.waiting import eventually

TASK = {"name": "planted", "command": "true"}


def code_of(link):
    return link.strip().partition("#sign-in=")[2]


def later(context, length):
    return replace(context, now=lambda: context.now() + length)


def test_every_route_needs_the_sign_in(site, rotina):
    rotina.add("secret-name", command="true")
    hook = access.create(rotina.context, "hook", "1")
    revoked = access.create(rotina.context, "token", "old")
    access.revoke(rotina.context, "token", "old")
    expired = access.create(later(rotina.context, -2 * DAY), "token", "brief", "1d")
    operations = [*pages.PAGES, *task_form.PAGES, *endpoints.ENDPOINTS, openapi.DOCUMENT]
    routes = [f"{each.method} {re.sub(r'{.*?}', '1', each.path)}" for each in operations]

    for route in [*routes, "POST /sign-out", "POST /hooks/other"]:
        for token in (None, "wrong", hook, revoked, expired, code_of(site.link)):
            assert "secret-name" not in site(route, token=token, expect=401).text
    site(f"GET /api/tasks?token={site.token}", token=None, headers={"Cookie": f"rotina={site.token}"}, expect=401)
    site("POST /sign-in", expect=401)
    assert site("GET /api/tasks").json[0]["name"] == "secret-name"


def test_a_link_signs_in_once_and_only_hashes_are_stored(site, rotina):
    signed_in = site("POST /sign-in", token=code_of(site.link))
    key = signed_in.json["key"]
    assert "Set-Cookie" not in signed_in.headers
    assert "already used" in site("POST /sign-in", token=code_of(site.link), expect=401).json["error"]
    site("POST /sign-in", token=access.new_link_code(later(rotina.context, -11 * MINUTE)), expect=401)
    site("GET /inbox", token=key)

    unused, hook = code_of(site.new_link()), access.create(rotina.context, "hook", "push")
    stored = b"".join(path.read_bytes() for path in rotina.home.rglob("*") if path.is_file())
    assert not [secret for secret in (key, unused, hook, site.token) if secret[-30:].encode() in stored]

    rotina("web", "sign-out")
    site("GET /inbox", token=key, expect=401)
    site("POST /sign-in", token=unused, expect=401)
    site("GET /inbox")


def test_a_foreign_host_or_origin_is_refused_even_with_a_token(site, rotina):
    hosts = ["example.org", f"127.0.0.1.example.org:{site.port}", f"localhost:{site.port}@example.org", ""]
    origins = ["https://example.org", "null", f"http://127.0.0.1:{site.port + 1}", f"https://127.0.0.1:{site.port}"]
    for headers in [*({"Host": host} for host in hosts), *({"Origin": origin} for origin in origins)]:
        for route in ("POST /api/tasks", "POST /hooks/push", "GET /inbox", "GET /static/app.js", "OPTIONS /api/tasks"):
            assert "Access-Control-Allow-Origin" not in site(route, TASK, headers=headers, expect=403).headers
    assert catalog.names(rotina.context) == []

    site("GET /inbox", headers={"Host": "localhost:9000", "Origin": "http://localhost:9000"})  # an SSH tunnel's end
    for route in ("GET /inbox", "GET /nowhere", "GET /api/tasks", "GET /static/logo.svg"):
        policy = site(route, expect=None).headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert not re.search(r"unsafe|\*|http|data:", policy)


def test_it_listens_on_loopback_and_a_second_command_gives_a_link_to_it(site, rotina, root):
    listening = [each.laddr for each in psutil.Process(site.process.pid).net_connections() if each.status == "LISTEN"]
    assert listening == [("127.0.0.1", site.port)]
    browser = root / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {root}/opened\n')
    browser.chmod(0o755)

    printed = rotina("web", env={"BROWSER": str(browser)}).stdout

    opened = (root / "opened").read_text()
    assert opened.startswith(site.url)
    assert opened in printed
    site("POST /sign-in", token=code_of(opened))
    site("POST /sign-in", token=code_of(rotina.json("web", "link")["link"]))
    assert f"already served at {site.url}" in rotina("web", "--port", site.port - 1, expect=1).stderr
    site.process.send_signal(signal.SIGINT)
    assert site.process.wait() == 0
    assert "`rotina web` starts it" in rotina("web", "link", expect=1).stderr


def test_a_services_log_gets_no_secret(rotina, root):
    log = root / "web.log"
    with log.open("w") as output:
        rotina.spawn("web", "--no-open", "--port", "0", stdout=output, stderr=output)
    eventually(log.read_text)

    assert "#sign-in=" in rotina("web", "--no-open").stdout
    assert re.fullmatch(r"Serving http://127\.0\.0\.1:\d+\. `rotina web link` signs you in\.\n", log.read_text())


def test_a_port_that_is_taken_is_named(rotina):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}: Address already in use" in rotina("web", "--port", port, expect=1).stderr


def test_tokens_are_made_listed_and_revoked_by_a_person(site, rotina):
    token = rotina("web", "token", "create", "ci", "--expires", "90d").stdout.strip()
    site("GET /api/status", token=token)
    listed = rotina.json("web", "token", "list")[0]
    assert (listed["name"], [*listed]) == ("ci", ["name", "created_at", "expires_at"])
    assert "already a token 'ci'" in rotina("web", "token", "create", "ci", expect=1).stderr
    assert "no hook 'ci'" in rotina("web", "hook", "revoke", "ci", expect=1).stderr

    rotina("web", "token", "revoke", "ci")

    site("GET /api/status", token=token, expect=401)
    with pytest.raises(RefusedError, match="Only a person"):
        access.create(replace(rotina.context, environment={"ROTINA_RUN": "1"}), "token", "mine")
