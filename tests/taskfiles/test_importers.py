import json
from datetime import UTC

import pytest

from rotina.model.errors import InvalidError
from rotina.model.instants import DAY, HOUR, MINUTE
from rotina.service import tasks
from rotina.service.importing import import_tasks
from rotina.service.taskfiles import export
from tests.support import codex_rig
from tests.support.model import Say
from tests.support.repositories import contents, make_repository


def imported(desk, scheduler, path=None, **options):
    """By name. Also checks what holds for every import: paused, the source untouched, twice as once."""
    sources = contents(desk.project), contents(desk.rotina.user_home)
    results = import_tasks(desk.context, scheduler, path, options)
    names = desk.names
    again = import_tasks(desk.context, scheduler, path, options)
    assert [each.outcome for each in again] == [each.outcome.replace("imported", "present") for each in results]
    assert desk.names == names
    assert {desk.task(name).state for name in names} <= {"paused"}
    assert (contents(desk.project), contents(desk.rotina.user_home)) == sources
    return {result.name: result for result in results}


def times(result):
    return [f"{moment.astimezone(UTC):%d %H:%M}" for moment in result.next_runs]


def automation(desk, key, opening="", **keys):
    keys = {"id": key, "prompt": "Run the tests.", "rrule": "FREQ=DAILY;BYHOUR=9;BYMINUTE=0", "cwds": ["~"], **keys}
    text = opening + "".join(f"{name} = {json.dumps(value)}\r\n" for name, value in keys.items() if value)
    return desk.write(f"../user/.codex/automations/{key}/automation.toml", text)


def test_codex_automations(desk, outside):
    shop = str(make_repository(outside / "shop"))
    weekdays = "RRULE:FREQ=WEEKLY;BYDAY=MO,TU,WE,TH,FR;BYHOUR=9,15;BYMINUTE=0"
    automation(desk, "a", "\ufeff", name="Morning tests", rrule=weekdays, cwds=[shop], execution_environment="local")
    automation(desk, "b", name="Morning tests", status="PAUSED", model="gpt-5", reasoning_effort="high", run_if="x")
    desk.write("../user/.codex/automations/b/memory.md", "Notes.")
    automation(desk, "both", cwds=[shop, str(outside)], notification_policy="failed_runs_only")
    automation(desk, "often", rrule="FREQ=MINUTELY;INTERVAL=10", execution_environment="worktree")
    automation(desk, "paris", rrule="DTSTART;TZID=Europe/Paris:20260105T080000\nRRULE:FREQ=WEEKLY;BYDAY=TU")
    automation(desk, "deleted", status="DELETED")
    automation(desk, "gone", cwds=[f"{outside}/gone"])
    automation(desk, "torn", "prompt = '")
    found = imported(desk, "codex")
    assert times(found["morning-tests"]) == ["06 15:00", "07 09:00", "07 15:00"]
    assert not desk.task("morning-tests").definition.in_worktree
    assert found["morning-tests"].permissions.startswith("workspace-write, no network, asks you")
    second = found["morning-tests-2"]
    assert second.options.items() >= {"agent": "codex", "model": "gpt-5", "effort": "high", "no-project": True}.items()
    assert all(part in " ".join(second.notes) for part in ("switched off", "run_if", "memory.md"))
    assert (desk.options("both-shop").project, desk.options("both-outside").report) == (shop, "problems")
    assert [name for name in desk.names if desk.options(name).forever] == ["often"]
    assert times(found["paris"])[0] == "07 07:00"
    assert [found[name].outcome for name in ("deleted", "gone", "torn")] == ["ended", "refused", "refused"]
    assert desk.apply(export(desk.context, "paris")).action == "none"
    automation(desk, "paris", prompt="Another.")
    assert "has changed" in imported(desk, "codex", project=shop, tz="UTC")["paris"].notes[0]


def test_a_codex_heartbeat_keeps_its_conversation(desk, model, outside):
    desk.rotina.use_agent(codex_rig, model)
    model.script(Say("Hello."))
    thread = codex_rig.converse(desk.rotina.environment, outside, "Hi.")
    path = automation(desk, "watch", kind="heartbeat", target_thread_id=thread, rrule="FREQ=MINUTELY;INTERVAL=30")
    import_tasks(desk.context, "codex", path)
    assert (desk.task("watch").thread, desk.task("watch").project) == (thread, str(outside))
    without_project = export(desk.context, "watch").replace(f"project: {outside}\n", "")
    assert desk.apply(without_project).action == desk.apply(without_project.replace(thread, "current")).action == "none"


def test_claude_tasks_from_the_app_from_skills_and_from_a_project(desk, outside):
    def skill(name):
        text = f"---\r\nname: {name}\r\ndescription: Daily: news\r\n---\r\n\r\nDo {name}.\r\n"
        return desk.write(f"../user/.claude/scheduled-tasks/{name}/SKILL.md", text)

    skill("loose")
    desk.write("../user/.claude/skills/ordinary/SKILL.md", "Not a task.")
    wide = {"permissionMode": "bypassPermissions", "approvedPermissions": [{"toolName": "Bash"}]}
    app = [
        {"id": "a", "displayName": "Daily brief", "cronExpression": "0 9 * * 1-5", "filePath": skill("a"), **wide},
        {"id": "once", "fireAt": desk.now + HOUR, "filePath": skill("once"), "permissionMode": "plan"},
        {"id": "past", "fireAt": "2030-01-01T09:00:00Z", "filePath": skill("past"), "enabled": False},
        {"id": "lost", "cronExpression": "0 9 * * *", "filePath": f"{outside}/SKILL.md"},
    ]
    app[0]["userSelectedFolders"] = [str(outside), str(desk.project)]
    table = "../user/Library/Application Support/Claude/claude-code-sessions/account/org/scheduled-tasks.json"
    desk.write(table, json.dumps({"scheduledTasks": app}))
    own = [
        {"id": "1", "cron": "*/5 * * * *", "prompt": "Check the deploy", "recurring": True, "createdAt": desk.now},
        {"id": "2", "cron": "30 14 7 1 *", "prompt": "Remind me", "createdAt": desk.now - DAY},
        {"id": "3", "cron": "0 9 * * *", "prompt": "Too late", "createdAt": desk.now - DAY, "recurring": False},
    ]
    desk.write(".claude/scheduled_tasks.json", json.dumps({"tasks": own}))
    found = imported(desk, "claude")
    assert desk.names == ["check-the-deploy", "daily-brief", "loose", "once", "remind-me"]
    brief = found["daily-brief"]
    assert brief.options == {"when": "0 9 * * 1-5", "prompt": "Do a.", "agent": "claude", "project": str(outside)}
    assert all(part in " ".join(brief.notes) for part in ("bypassPermissions", "Bash", str(desk.project)))
    assert (times(found["once"]), desk.options("once").sandbox) == (["06 11:00"], "read-only")
    assert (times(found["remind-me"]), desk.options("remind-me").project) == (["07 14:30"], str(desk.project))
    assert found["loose"].schedule == "by hand"
    assert [found[name].outcome for name in ("past", "too-late", "lost")] == ["ended", "ended", "refused"]


def job(name, schedule=None, payload=None, **keys):
    schedule = schedule or {"kind": "cron", "expr": "0 9 * * 1-5", "tz": "America/Sao_Paulo"}
    payload = payload or {"kind": "agentTurn", "message": "Run the tests.", "timeoutSeconds": 900}
    return {"id": f"id-{name}", "name": name, "enabled": True, "schedule": schedule, "payload": payload, **keys}


def test_openclaw_jobs(desk, outside):
    argv = ["sh", "-c", 'cat; echo " $0 $MODE $PWD"', "$(touch x); 'y'"]
    jobs = [
        job("Relato\u0301rio", delivery={"mode": "announce", "channel": "slack"}, state={"nextRunAtMs": 1}),
        job("once", {"kind": "at", "at": "2031-01-08T12:00:00"}, {"kind": "systemEvent", "text": "Remind me."}),
        job("every", {"kind": "every", "everyMs": 2 * HOUR, "anchorMs": desk.now - 400 * DAY + 7 * MINUTE}),
        job("six", {"kind": "cron", "expr": "0 30 8 * * *"}, {"kind": "agentTurn", "message": "Hi", "toolsAllow": []}),
        job("argv", payload={"kind": "command", "argv": argv, "cwd": str(outside), "env": {"MODE": "m"}, "input": "%"}),
        job("gated", trigger={"script": "json({fire: false})"}),
        job("script", payload={"kind": "script", "script": "1"}),
        job("stream", {"kind": "stream"}),
        job("seconds", {"kind": "cron", "expr": "*/30 * * * * *"}),
        job("typed", {"kind": "every", "everyMs": "soon"}),
        None,
    ]
    desk.write("../user/.openclaw/cron/jobs.json", json.dumps({"version": 1, "jobs": jobs}))
    found = imported(desk, "openclaw", agent="codex", tz="Asia/Tokyo")
    assert desk.names == ["argv", "every", "once", "relatório", "six"]
    first = found["relatório"]
    assert (times(first)[0], first.options["timeout"], first.options["agent"]) == ("06 12:00", "900s", "codex")
    assert ["slack" in note for note in first.notes] == [True]
    assert "openclaw cron disable" in first.switch_off
    assert times(found["once"]) == ["08 12:00"]
    assert times(found["every"]) == ["06 10:07", "06 12:07", "06 14:07"]
    assert (times(found["six"])[0], desk.options("six").sandbox) == ("06 23:30", "read-only")
    assert "--if" in found["gated"].reason
    assert "'schedule.everyMs'" in found["typed"].reason
    desk.rotina.environment["ROTINA_AUTOSTART"] = "1"
    assert desk.rotina.run("argv").summary == f"% $(touch x); 'y' m {outside}"


def test_a_listing_can_be_piped_in(desk):
    listing = json.dumps([job("a"), job("a", id="another")])
    results = desk.rotina.json("import", "openclaw", "-", "--agent", "claude", "--no-project", stdin=listing)
    assert [(each["name"], each["options"]["no-project"]) for each in results] == [("a", True), ("a-2", True)]


@pytest.mark.parametrize("scheduler", ["claude", "openclaw"])
@pytest.mark.parametrize("text", ["{", "7", '{"other": []}', '{"jobs": 1, "tasks": 1}', "[" * 100])
def test_a_file_of_another_shape_is_refused_by_name(desk, scheduler, text):
    with pytest.raises(InvalidError, match=r"odd\.json"):
        import_tasks(desk.context, scheduler, desk.write("odd.json", text))


def test_a_deleted_task_comes_again_on_either_ledger(desk, new_ledger):
    desk.rotina.environment.update(new_ledger())
    path = desk.write("jobs.json", json.dumps([job("a")]))
    for _ in range(2):
        assert imported(desk, "openclaw", path, agent="claude")["a"].outcome == "imported"
        tasks.delete(desk.context, ["a"])
