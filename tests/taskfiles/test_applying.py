import json
import os

import pytest
from msgspec.structs import replace

from rotina.model.errors import InvalidError, RefusedError
from rotina.model.instants import DAY, HOUR
from rotina.model.options import OPTIONS, field_named
from rotina.scheduler import due
from rotina.service import tasks
from rotina.service.applying import apply
from rotina.service.taskfiles import export
from tests.support.repositories import make_repository

PROMPT = "---\n# Tidy: 'it' *** \"now\"\n\n  - on: 9:00\n---\nend"
COMMAND = "awk '$5 > 90 {print \"a: #b\"}' <<EOF\n---\n\tx \nEOF"
EVERY_OPTION = {
    "prompt": (
        {"when": "weekdays at 9:00", "prompt": PROMPT, "agent": "claude", "model": "1.0", "effort": "low"}
        | {"tz": "America/Sao_Paulo", "grace": "5m", "catch-up": True, "limit": 7, "until": "2032-03-01"}
        | {"timeout": "none", "project": ".", "workspace": "worktree", "base": "main", "setup": "npm ci"}
        | {"publish": "pr", "parallel": True, "env": ["A=no ", "B="], "env-file": "notes.txt", "pass-env": ["ON"]}
        | {"sandbox": "workspace-write", "network": True, "writable": ["app"], "approval": "never"}
        | {"approval-timeout": "1h", "allow": ["git push", "*"], "deny": ["rm"], "mcp": ["null"], "pause-after": 2}
        | {"run-budget": "$2", "day-budget": "200k tokens", "check": "[ -f x ]", "report": "always"}
        | {"if": "! true", "if-changed": "date +%F", "if-new": "ls # all", "on": ["file:*.csv"], "filter": ["k=v: w"]}
    ),
    "heartbeat": {"prompt": "a\r\nb", "agent": "codex", "thread": "new", "when": "*/10 * * * *", "forever": True},
    "daemon": {"command": COMMAND, "no-project": True, "leave-children": True, "on": ["start", "file:in/*"]},
    "consumer": {"command": "true", "consume": "Análise", "exchange": "Troca"},
    "collector": {"command": "true", "collect": "yes"},
}
SECRETS = {
    "command": "curl https://me:hunter2@example.org/?token=hunter3",
    "env": ["API_KEY=hunter4", "MODE=x"],
    "notify": ["ntfy://hunter5", "ntfy://hunter6"],
    "ping": "https://example.org/hunter7",
}
ON_A_WORKER = {"command": "true", "runs-on": "gpu", "project": "~/work", "writable": ["/srv/out"]}


def test_the_round_trips_below_cover_every_option():
    assert {field_named(name) for each in (*EVERY_OPTION.values(), SECRETS, ON_A_WORKER) for name in each} == {*OPTIONS}


@pytest.mark.parametrize("name", EVERY_OPTION)
def test_an_export_is_the_same_task_here_and_elsewhere(desk, other_desk, name):
    make_repository(desk.project)
    tasks.add(desk.context, name, {"tz": "UTC", **EVERY_OPTION[name]})
    text, before = export(desk.context, name), desk.task(name)
    assert desk.apply(text).action == "none"
    assert desk.task(name) == before
    other_desk.apply(text)
    assert other_desk.options(name) == desk.options(name)
    assert export(other_desk.context, name) == text


def test_a_workers_paths_are_left_for_the_worker(desk):
    desk.context.db.is_shared = True
    tasks.add(desk.context, "t", ON_A_WORKER)
    text, before = export(desk.context, "t"), desk.options()
    tasks.delete(desk.context, ["t"])
    desk.apply(text)
    assert desk.options() == before


@pytest.mark.parametrize(
    "times",
    [
        {"when": "in 3 days"},
        {"when": "friday 5pm"},
        {"when": "every 2 weeks starting thursday at 9", "until": "end of the month"},
        {"when": "every 5 hours starting friday at 9", "until": "9d"},
        {"when": "FREQ=WEEKLY;COUNT=3"},
    ],
)
def test_relative_times_are_exported_as_the_times_that_they_meant(desk, other_desk, monkeypatch, times):
    desk.now += 123
    first = tasks.add(desk.context, "t", {"command": "true", **times})
    desk.now = other_desk.now = desk.now + DAY + HOUR
    text = export(desk.context, "t")
    assert desk.apply(text).action == "none"
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert other_desk.apply(text).next_run == first.next_run
    assert other_desk.task().definition.until == desk.task().definition.until


def test_credentials_are_masked_on_the_way_out_and_kept_on_the_way_in(desk, other_desk):
    tasks.add(desk.context, "t", SECRETS)
    text, before = export(desk.context, "t"), desk.options()
    assert "hunter" not in text
    result = desk.apply(text.replace("MODE=x", "MODE=y"))
    assert desk.options() == replace(before, env=("API_KEY=hunter4", "MODE=y"))
    assert "hunter" not in repr(result)
    for edited in (text.replace("example.org/?", "example.net/?"), text.replace("- ntfy://***\n", "", 1)):
        with pytest.raises(InvalidError, match=r"line \d+: --(command|notify).*masked"):
            desk.apply(edited)
    for line in ("env: API_KEY=***", "notify: ntfy://***", "ping: https://***", "check: curl https://***@example.org"):
        with pytest.raises(InvalidError, match=f"line 3: --{line.partition(':')[0]}.*no stored value"):
            other_desk.apply(f"---\ncommand: ls\n{line}\n---\n")
    assert other_desk.names == []


@pytest.mark.parametrize(
    "header",
    [
        "when: in 10 minutes",
        "when: 2031-01-06 11:00\ntz: lisbon",
        "when: every 7m\nuntil: 2h",
        "when: every 7 hours\nproject: ../project\nwritable: .\nsandbox: Read_Only",
        "when: FREQ=DAILY\nno-project: true\non: file:in/*",
    ],
)
def test_an_unchanged_file_changes_nothing_however_much_later(desk, header):
    text = f"---\ncommand: ls\n{header}\n---\n"
    assert desk.apply(text).action == "add"
    desk.now += 3 * DAY
    with desk.context.write() as now:
        due.record_due(desk.context.db, now)
    before = desk.task()
    assert desk.apply(text).action == "none"
    assert desk.task() == before
    assert [change.option for change in desk.apply(text.replace("ls", "pwd")).changes] == ["command"]
    assert (desk.task().schedule, desk.task().next_due) == (before.schedule, before.next_due)


def test_what_a_file_leaves_out_is_unset_but_a_pause_and_the_agent_stay(desk):
    desk.apply("---\nwhen: daily at 9\nagent: codex\nnetwork: true\nenv: [A=1]\nno-project: true\n---\nHi")
    tasks.pause(desk.context, ["t"])
    result = desk.apply("---\nwhen: daily at 9\n---\nHi")
    assert {change.option: change.after for change in result.changes} == {
        **dict.fromkeys(["network", "env", "no-project"]),
        "project": str(desk.project),
    }
    assert (desk.task().state, desk.options().agent) == ("paused", "codex")
    with pytest.raises(InvalidError, match="line 3: --model has no meaning"):
        desk.apply("---\ncommand: ls\nmodel: x\n---\n")


def test_paths_come_from_the_files_folder_and_the_project_is_its_repository(desk, outside):
    repository = make_repository(outside / "shop")
    (repository / "app/t.md").write_text("---\ncommand: ls\nenv-file: main.py\n---\n")
    os.symlink(repository / "app/t.md", desk.project / "linked.md")
    desk.write("plain/loose.md", "---\ncommand: ls\n---\n")
    apply(desk.context, [str(repository / "app"), "."])
    assert desk.options().project == desk.options("linked").project == str(repository)
    assert desk.options().env_file == str(repository / "app/main.py")
    assert desk.options("loose").project == str(desk.project / "plain")


def test_bad_files_are_named_with_their_lines_and_nothing_is_applied(desk):
    desk.apply("---\ncommand: old\n---\n", "a.md")
    desk.write("a.md", "---\ncommand: new\n---\n")
    desk.write("README.md", "Our tasks.")
    desk.write("b.md", "---\ncommand: ls\n---\n")
    desk.write("c.md", "---\ncommand: ls\n\nwhen: Tuesday-ish\n---\n")
    desk.write("d.md", "---\ncommand: ls\nwhen: daily at 9\ntz: Mars/Olympus Mons\n---\n")
    desk.write("deeper/B.MD", "---\ncommand: ls\nname: b\n---\n")
    desk.write("my task.md", "---\ncommand: ls\n---\n")
    lines = desk.rotina("apply", ".", expect=2).stderr.splitlines()
    assert [line.removeprefix("Error: ").partition(": ")[0] for line in lines] == [
        *("./c.md, line 4", "./d.md, line 4", "./my task.md", "./deeper/B.MD, line 3", "Nothing was applied."),
    ]
    assert "also the name in ./b.md" in lines[3]
    assert (desk.names, desk.options("a").command) == (["a"], "old")


@pytest.mark.parametrize("raced", ["a", "z"])
def test_a_change_between_drafting_and_storing_undoes_the_whole(desk, raced):
    desk.apply("---\ncommand: old\n---\n", "a.md")
    paths = [desk.write(f"{name}.md", "---\ncommand: new\n---\n") for name in "maz"]

    def clock():
        (tasks.edit if raced == "a" else tasks.add)(desk.context, raced, {"command": "theirs"})
        return desk.now

    with pytest.raises(RefusedError, match=f"'{raced}'"):
        apply(replace(desk.context, now=clock), paths)
    assert "m" not in desk.names


def test_the_command_line_shows_what_changes(desk):
    rotina = desk.rotina
    desk.apply("---\nwhen: daily at 9\nagent: claude\nenv: [TOKEN=hunter2]\n---\nSame.\nOld.")
    text = rotina("export", "t").stdout.replace("Old.", "New.\x1b[2J").replace("***", "hunter3")
    dry = rotina("apply", "-", "--dry-run", stdin=text).stdout
    assert "Would change t: " in dry
    assert "  - prompt: Old.\n  + prompt: New.␛[2J\n  ~ env: a credential in it changes\n" in dry
    assert desk.options().env == ("TOKEN=hunter2",)
    done = rotina("apply", "-", "--json", stdin=text, env={"OPENAI_API_KEY": "dummy"})
    assert "OPENAI_API_KEY from your shell will not reach a run" in done.stderr
    [result] = json.loads(done.stdout)
    assert (result["action"], desk.options().env) == ("change", ("TOKEN=hunter3",))
