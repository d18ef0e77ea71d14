"""Requests as GitHub and other senders make them."""

import hmac
import json
import socket
from urllib.parse import urlencode

import pytest

from rotina.service import access, events
from tests.support.waiting import eventually

PUSH = json.dumps({"ref": "refs/heads/main", "message": "ação + $(touch pwned)"}, ensure_ascii=False).encode()


@pytest.fixture
def secret(rotina):
    return access.create(rotina.context, "hook", "push")


def from_github(site, secret, body, delivery, *, event="push", name="push", signed=None, expect=202):
    signature = hmac.new(secret.encode(), signed or body, "sha256").hexdigest()
    headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": delivery, "X-GitHub-Event": event}
    return site(f"POST /hooks/{name}", body, token=None, headers=headers, expect=expect).json


def test_a_signed_delivery_starts_its_task_once(site, rotina, secret):
    rotina.add("build", on="event:push", filter=["github_event=push"], command="cat $ROTINA_EVENTS")

    from_github(site, secret, b'{"zen": "Hello."}', "d-0", event="ping", expect=200)
    assert from_github(site, secret, PUSH, "d-1") == {"id": "d-1", "name": "event:push", "replays": 0}
    assert from_github(site, secret, PUSH, "d-1", expect=200)["replays"] == 1
    from_github(site, secret, urlencode({"payload": PUSH}).encode(), "d-2", event="issues")

    run = rotina.finished(eventually(rotina.history)[0].id)
    assert [event["data"]["message"] for event in json.loads(rotina.log(run.id))] == ["ação + $(touch pwned)"]
    filtered, taken = events.recent(rotina.context)
    assert (filtered.id, filtered.deliveries[0].outcome, taken.id) == ("d-2", "filtered", "d-1")
    assert filtered.data == {**json.loads(PUSH), "github_event": "issues"}
    assert len(rotina.history()) == 1


def test_a_secret_opens_its_own_hook_alone(site, rotina, secret):
    access.create(rotina.context, "hook", "deploy")
    from_github(site, "wrong", PUSH, "a", expect=401)
    from_github(site, secret, PUSH + b" ", "b", signed=PUSH, expect=401)
    from_github(site, secret, PUSH, "c", name="deploy", expect=401)
    from_github(site, "", PUSH, "d", name="no-such-hook", expect=401)
    site("POST /hooks/push", PUSH, token=None, headers={"X-Hub-Signature-256": "sha256=é"}, expect=401)
    site("POST /hooks/deploy", PUSH, token=secret, expect=401)
    site("POST /api/events", {"name": "push"}, token=secret, expect=401)
    assert events.recent(rotina.context) == []

    assert site("POST /hooks/push", token=secret, headers={"Idempotency-Key": "7"}, expect=202).json["id"] == "7"
    site("POST /hooks/anything", [1, 2], expect=202)  # with an API token
    access.revoke(rotina.context, "hook", "push")
    from_github(site, secret, PUSH, "e", expect=401)


def test_bad_and_oversized_bodies_are_refused(site, rotina, secret):
    for body, cause in [(b"{", "not valid JSON"), (b"[" * 65 + b"]" * 65, "deeper than 64"), (b"\xff", "not UTF-8")]:
        assert cause in site("POST /hooks/push", body, token=secret, expect=400).json["error"]
    in_chunks = iter([b" " * 600_000] * 2)
    assert "limit of 1 MB" in site("POST /hooks/push", in_chunks, token=secret, expect=413).json["error"]

    # Answered on the announcement alone: none of the body is ever sent.
    for path, token, status in [("/hooks/push", "", 413), ("/api/tasks", site.token, 413), ("/api/tasks", "", 401)]:
        with socket.create_connection(("127.0.0.1", site.port), timeout=60) as connection:
            headers = f"Host: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {10**12}\r\n"
            connection.sendall(f"POST {path} HTTP/1.1\r\n{headers}\r\n".encode())
            assert connection.recv(100).startswith(b"HTTP/1.1 %d" % status)
    assert events.recent(rotina.context) == []
