"""The server itself, through a bare client."""

import pytest

from rotina.model.options import OPTIONS
from rotina.service import events
from tests.support.mcp_client import McpClient
from tests.support.wakeups import ended


def test_a_tasks_whole_life(rotina):
    mcp = McpClient(rotina)
    tools = {tool["name"]: tool for tool in mcp.request("tools/list")["tools"]}
    assert "follow_up" in mcp.greeting["instructions"]
    assert not {"approve", "deny", "reply", "release", "emit"} & tools.keys()
    assert set(tools["schedule"]["inputSchema"]["properties"]) == {"name", *(name.rstrip("_") for name in OPTIONS)}
    assert tools["follow_up"]["inputSchema"]["required"] == ["when", "prompt"]
    assert all(tool["description"] and len(tool["description"]) < 2000 for tool in tools.values())

    made = mcp("schedule", name="disk", when="daily at 9", command="echo full", limit=3, model=None)
    assert (made["task"]["state"], made["task"]["sandbox"]) == ("active", "workspace-write")
    assert made["task"]["project"] == str(rotina.project)
    assert "Started a scheduler" in made["notes"][0]
    edited = mcp("edit", name="disk", when="daily at 10", unset=["limit"], **{"if": "true"})["task"]
    assert (edited["limit"], edited["options"]["if"]) == (None, "true")
    assert mcp("pause", name="disk")["task"]["state"] == "paused"
    assert "paused" in mcp.refusal("wait", name="disk")
    assert mcp("resume", name="disk")["task"]["state"] == "active"
    run = mcp("run", name="disk")["run"]["id"]
    assert mcp("wait", run=run)["run"]["state"] == "succeeded"
    assert mcp("log", run="disk")["log"] == "full\n"
    assert [item["text"] for item in mcp("inbox")["items"]] == ["full"]
    assert [each["id"] for each in mcp("history", name="disk")["runs"]] == [run]
    assert mcp("show", name="disk")["task"]["last_state"] == "succeeded"
    mcp("delete", name="disk")
    assert mcp("list") == {"tasks": []}

    for tool, arguments, words in [
        ("schedule", {"name": "a", "comand": "true"}, "Did you mean 'command'"),
        ("schedule", {"command": "true"}, "missing required field `name`"),
        ("schedule", {"name": "a", "command": ["true"]}, "expected text"),
        ("schedule", {"name": "a", "command": "true", "when": "someday"}, "someday"),
        ("schedule", {"name": "a", "command": "x" * 1_100_000}, "over the limit"),
        ("follow_up", {"when": "in 1 hour", "prompt": "Look."}, "no current conversation"),
        ("follow_up", {"when": "hourly", "prompt": "Look."}, "happens once"),
        ("history", {"most": 0}, ">= 1"),
        ("wait", {}, "Say what to wait for"),
        ("wait", {"run": 10**30}, "not a run's id"),
        ("show", {"name": "a\0b"}, "no task"),
        ("approve", {"item": "i1"}, "no tool"),
    ]:
        assert words in mcp.refusal(tool, **arguments)


def test_a_wait_is_bounded_blocks_nothing_and_loses_nothing(rotina):
    rotina.add("echo", on="event:go", command='cat "$ROTINA_EVENTS"')
    mcp = McpClient(rotina, "--longest-wait", "2m")
    assert mcp("wait", name="echo", timeout="1s")["status"] == "waiting"

    cancelled = [mcp.begin("wait", name="echo") for _ in range(45)]  # more than there are threads
    assert mcp("list")["tasks"][0]["name"] == "echo"
    assert not any(map(mcp.has_reply, cancelled))
    for number in cancelled:
        mcp.notify("notifications/cancelled", requestId=number)
    mcp("list")

    events.emit(rotina.context, "go", "between two waits")
    ended(rotina, "echo", 1)
    [report] = mcp("wait", name="echo")["reports"]
    assert "between two waits" in report["text"]
    waiting = mcp.begin("wait", name="echo")
    events.emit(rotina.context, "go", "during one")
    heard = mcp.finish(waiting)
    assert heard["status"] == "reported"
    assert ["during one" in report["text"] for report in heard["reports"]] == [True]

    mcp.begin("wait", name="echo")
    mcp.process.stdin.close()
    mcp.process.stdin = None
    assert mcp.process.wait(30) == 0


def test_nothing_starts_a_wider_task_until_a_person_approves_that_version(rotina, outside):
    mcp, mark = McpClient(rotina), outside / "mark"
    made = mcp("schedule", name="wide", command=f"echo 1 > {mark}", sandbox="danger-full-access", when="daily at 9")
    assert "`rotina approve i1`" in made["next_step"]
    assert made["task"]["needs_attention"]
    for tool in ("run", "resume", "wait"):
        assert "rotina approve i1" in mcp.refusal(tool, name="wide")
    for verb in ("run", "resume"):
        assert "rotina approve i1" in rotina(verb, "wide", expect=1).stderr

    assert "`rotina approve i2`" in mcp("edit", name="wide", command=f"echo 2 > {mark}")["next_step"]
    rotina("approve", "i1", expect=1)
    assert rotina.history() == []
    rotina("approve", "i2")
    mcp("wait", run=mcp("run", name="wide")["run"]["id"])
    assert mark.read_text() == "2\n"

    mcp("edit", name="wide", command=f"echo 3 > {mark}")
    assert "rotina approve i3" in mcp.refusal("run", name="wide")
    mcp("schedule", name="narrow", command=f"echo 4 > {mark}")
    assert mcp("wait", run=mcp("run", name="narrow")["run"]["id"])["run"]["state"] == "failed"
    assert mark.read_text() == "2\n"


def test_inside_a_run_it_only_reads(rotina):
    rotina.add("job", command="true")
    mcp = McpClient(rotina, env={"ROTINA_RUN": "7"})
    tools = mcp.request("tools/list")["tools"]
    changing = [tool["name"] for tool in tools if not tool["annotations"]["readOnlyHint"]]
    assert {"schedule", "follow_up", "edit", "run", "resume", "send_handoff"} <= set(changing)
    for tool in changing:
        assert "inside run 7" in mcp.refusal(tool, name="job")
    assert mcp("show", name="job")["task"]["state"] == "active"


@pytest.mark.parametrize("exchange", [None, "exchange"])
def test_a_handoffs_round_trip(rotina, outside, exchange):
    (rotina.project / "stock.csv").write_text("item,count\nbolts,3\n")
    (rotina.project / "secrets.env").write_text("TOKEN=hunter2hunter2\n")
    (outside / "private.txt").write_text("private")
    (rotina.project / "link.txt").symlink_to(outside / "private.txt")
    rotina.add("other", command="true", env_file="secrets.env")
    mcp = McpClient(rotina)
    request = {"origin": "Buyer", "recipient": "Analyst", "ask": "What is short?", "criterion": "Under 5."}
    for path in (outside / "private.txt", "link.txt", "secrets.env", rotina.home / "ledger.db"):
        assert "own folder" in mcp.refusal("send_handoff", **request, inputs=[str(path)], exchange=exchange)
    for folder in (outside, rotina.home):
        assert "own folder" in mcp.refusal("send_handoff", **request, exchange=str(folder))
    assert "env file" in mcp.refusal("list_handoffs", exchange=".")

    sent = mcp("send_handoff", **request, inputs=["stock.csv"], exchange=exchange)["handoff"]
    which = {"request": sent["id"], "exchange": exchange}
    waiting = mcp.begin("wait_for_handoff", **which)
    assert [each["condition"] for each in mcp("list_handoffs", exchange=exchange)["handoffs"]] == ["requested"]
    [given] = mcp("show_handoff", **which)["handoff"]["inputs"]
    assert "bolts,3" in mcp("read_handoff_file", **which, path=given["path"])["text"]
    assert "hunter2" not in mcp.refusal("read_handoff_file", **which, path="../secrets.env")
    mcp("answer_handoff", **which, answer={"resultado": "Bolts.", "limites": "One file."})
    assert mcp.finish(waiting)["handoff"]["answer"]["result"] == "Bolts."
    used = mcp("use_handoff", **which, note="Ordered bolts.")["handoff"]
    assert (used["condition"], used["use"]["note"]) == ("used", "Ordered bolts.")
