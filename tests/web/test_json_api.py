"""The JSON API, held to its own OpenAPI document."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from rotina.ledger import tasks
from tests.support.repositories import make_repository
from tests.support.waiting import eventually
from tests.support.web import Site


@pytest.fixture
def api(site):
    """Calls an endpoint, and checks what goes each way against the document."""
    document = site("GET /api/openapi.json").json

    def check(value, described):
        schema = described["content"]["application/json"]["schema"]
        jsonschema.validate(value, {**schema, "components": document["components"]})

    def call(route, body=None, expect=200):
        method, path = route.partition("?")[0].split()
        (described,) = [
            methods[method.lower()]
            for pattern, methods in document["paths"].items()
            if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path)
        ]
        reply = site(route, body, expect=expect)
        if body and expect == 200:
            check(body, described["requestBody"])
        if reply.text:
            check(reply.json, described["responses"]["default" if expect >= 400 else str(expect)])
            return reply.json
        return None

    return call


def test_a_task_from_its_making_to_its_deletion(api, rotina):
    make_repository(rotina.project)
    options = {"when": "daily at 9", "tz": "Asia/Tokyo", "project": str(rotina.project), "workspace": "worktree"}
    task = api("POST /api/tasks", {"name": "café", "command": "echo two > notes.txt; echo done", **options})
    assert task["next_run"].endswith("T09:00:00.000+09:00")
    assert api("GET /api/tasks") == rotina.json("list")
    assert api("GET /api/next?when=caf%C3%A9&count=3") == task["upcoming"]
    address = "/api/tasks/caf%C3%A9"

    first, second = (rotina.finished(api(f"POST {address}/run")["id"]).id for _ in range(2))
    assert api(f"GET /api/runs/{first}")["state"] == "succeeded"
    assert {"kind": "output", "text": "done\n"} in api(f"GET /api/runs/{first}/log")
    assert [run["id"] for run in api(f"GET /api/runs?task=caf%C3%A9&before={second}")] == [first]
    assert api("GET /api/runs?problems=true") == api("GET /api/usage") == []
    assert "+two" in api(f"GET /api/runs/{first}/diff")["patch"]
    assert api(f"POST /api/runs/{first}/keep")["branch"]
    assert api(f"POST /api/runs/{second}/discard")["branch"] is None
    (item,) = api("GET /api/inbox")
    assert api(f"POST /api/inbox/{item['id']}/archive")["archived"]
    assert len(api(f"GET {address}/verify")) == 6
    assert api("GET /api/status")["scheduler"] == "running"

    assert api(f"PATCH {address}", {"when": None, "catch-up": True})["schedule"] == "by hand"
    assert api(f"POST {address}/pause")["state"] == "paused"
    assert api(f"POST {address}/resume")["state"] == "active"
    assert "no active run" in api(f"POST {address}/stop", expect=409)["error"]
    api(f"DELETE {address}", expect=204)
    assert "was deleted" in api(f"GET {address}", expect=404)["error"]


def test_events_and_handoffs(api, root):
    assert api("POST /api/events", {"name": "deployed", "data": {"n": 1}, "event_id": "e1"})["id"] == "e1"
    assert api("GET /api/events")[0]["data"] == {"n": 1}
    exchange = {"exchange": str(root / "exchange")}
    draft = {"origin": "Buyer", "recipient": "Analyst", "ask": "Count.", "criterion": "All", **exchange}
    address = f"/api/handoffs/{api('POST /api/handoffs', draft)['id']}"
    assert api(f"POST {address}/answer", {"reply": {"resultado": 7}, **exchange})["answer"]["result"] == 7
    api(f"POST {address}/use", {"note": "Ordered.", **exchange})
    assert [each["condition"] for each in api(f"GET /api/handoffs?exchange={root}/exchange")] == ["used"]
    api(f"GET {address}", expect=404)


def test_a_request_has_no_current_folder_and_a_mask_is_never_stored(api, rotina):
    secrets = {"env": ["API_TOKEN=hunter2"], "command": "curl https://me:hunter2@example.org"}
    task = api("POST /api/tasks", {"name": "t", **secrets})
    assert (task["kind"], task["project"]) == ("standalone", None)
    assert "hunter2" not in str(task)

    sent_back = {**task["options"], "env": [*task["options"]["env"], "MORE=1"]}
    api("PATCH /api/tasks/t", sent_back)

    stored = tasks.named(rotina.context.db, "t").definition.options
    assert (stored.env, stored.command) == (("API_TOKEN=hunter2", "MORE=1"), secrets["command"])
    assert api("PATCH /api/tasks/t", {"project": "~"})["project"] == str(rotina.user_home)
    assert api("PATCH /api/tasks/t", {"project": None})["kind"] == "standalone"


def test_bad_requests_are_told_why(rotina):
    site = Site(rotina, stderr=subprocess.PIPE)
    rotina.add("t", command="true")
    for route, body, status, cause in [
        ("POST /api/tasks", b"{", 400, "not valid JSON"),
        ("POST /api/tasks", [], 400, "not a JSON object"),
        ("POST /api/tasks", {"command": "true"}, 400, "`name`"),
        ("POST /api/tasks", {"name": "u", "comand": "true"}, 400, "Did you mean 'command'?"),
        ("POST /api/tasks", {"name": "u", "self": 1, "rotina": 1}, 400, "no option 'self'"),
        ("POST /api/tasks", {"name": "u", "command": ["a"]}, 400, "--command: expected text"),
        ("POST /api/tasks", {"name": "u", "command": "x" * 2**21}, 400, "limit of 1 MB"),
        ("POST /api/tasks", {"name": "t", "command": "true"}, 409, "already a task"),
        ("PATCH /api/tasks/t", {"name": "u"}, 400, "part of the address"),
        ("PATCH /api/tasks/t", {}, 400, "Nothing to change"),
        ("PUT /api/tasks/t", {}, 405, "nothing to PUT"),
        ("GET /api/tasks/%00%ff", None, 404, "no task"),
        ("GET /api/runs?problem=1", None, 400, "Did you mean 'problems'?"),
        ("GET /api/runs?count=0", None, 400, "`count`"),
        (f"GET /api/runs?before={10**18}", None, 400, "not a run's id"),
        ("GET /api/runs/-1/diff", None, 400, "not a run's id"),
        ("GET /api/runs/x", None, 400, "`run`"),
        ("GET /api/next?when=03/04/2027", None, 400, "03/04/2027"),
        ("POST /api/inbox/i9/approve", None, 404, "no inbox item i9"),
        ("POST /api/handoffs", {"asks": "x"}, 400, "`asks`"),
        ("GET /api/handoffs?exchange=/nowhere", None, 409, "/nowhere"),
        ("GET /api/nothing", None, 404, "/api/nothing"),
    ]:
        assert cause in site(route, body, expect=status).json["error"], route
    site.process.terminate()
    assert site.process.communicate()[1] == ""


def test_a_slow_call_holds_up_no_other(site, rotina):
    rotina.add("long", command="sleep 600", sandbox="read-only")
    run = rotina.start("long")
    eventually(lambda: rotina.history()[0].state == "running")
    with ThreadPoolExecutor(6) as pool:
        for checked in pool.map(site, ["GET /api/doctor", "GET /api/tasks/long/verify"] * 3):
            assert not [each for each in checked.json if each["status"] == "problem"]

        os.kill(rotina.scheduler_pid, signal.SIGSTOP)
        stopping = pool.submit(site, "POST /api/tasks/long/stop")
        eventually(lambda: rotina.context.db.value("SELECT stopped_by FROM runs"))
        assert site(f"GET /api/runs/{run.id}").json["state"] == "running"
        assert not stopping.done()
        os.kill(rotina.scheduler_pid, signal.SIGCONT)
        assert stopping.result().json["state"] == "stopped"
