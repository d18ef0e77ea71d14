"""The command line as scripts see it: JSON, exit statuses and errors."""

import json
import re
import signal

import pytest
from click.testing import CliRunner

from rotina.cli.app import rotina as program
from tests.support.waiting import eventually

INSTANT = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}[+-]\d\d:\d\d"


@pytest.fixture
def quick(rotina, monkeypatch):
    """The command in this process, for the many cases that start nothing."""
    monkeypatch.chdir(rotina.project)
    environment = {**rotina.environment, "ROTINA_AUTOSTART": "0", "CLAUDE_CODE_SESSION_ID": None}
    return lambda *args: CliRunner().invoke(program, args, env=environment, catch_exceptions=False)


def test_the_first_add_starts_a_scheduler_and_the_receipt_follows(rotina):
    added = rotina("add", "hello", "--when", "in 1 second", "--catch-up", "--command", "echo hi", "--json")
    assert "Started a scheduler in the background" in added.stderr
    assert "after a reboot" in added.stderr
    task = json.loads(added.stdout)
    assert (task["state"], task["kind"], task["timezone"]) == ("active", "project", "UTC")
    assert (task["limit"], task["used"], task["sandbox"], task["needs_attention"]) == (
        None,
        0,
        "danger-full-access",
        False,
    )
    eventually(rotina.inbox)
    [run], [item] = rotina.json("history"), rotina.json("inbox")
    assert all(re.fullmatch(INSTANT, run[key]) for key in ("due_at", "started_at", "finished_at"))
    assert (run["task"], run["trigger"], run["due_at"], run["state"]) == (
        "hello",
        "schedule",
        task["next_run"],
        "succeeded",
    )
    assert (run["reason"], run["occurrences"], run["problem"], run["thread"]) == (None, 1, False, None)
    assert (run["summary"], run["folder"]) == ("hi", str(rotina.project))
    assert [item[key] for key in ("kind", "task", "run", "text", "count")] == ["finding", "hello", run["id"], "hi", 1]
    rotina("archive", item["id"])
    assert (rotina.json("inbox"), len(rotina.json("inbox", "--all"))) == ([], 1)


def test_add_says_when_where_and_with_what_permissions(quick, rotina):
    quick("add", "other", "--command", "true")
    shown = quick(
        "add",
        "tests",
        "--when",
        "dias úteis às 9h",
        "--tz",
        "america/sao_paulo",
        "--agent",
        "claude",
        "--prompt",
        "Go.",
    )
    for expected in (
        "weekdays at 09:00",
        "09:00 America/Sao_Paulo",
        str(rotina.project),
        "workspace-write, no network",
        "`rotina inbox`",
        "takes turns with  other",
        "`rotina run tests`",
    ):
        assert expected in shown.stdout
    assert "No scheduler is running" in shown.stderr


def test_run_shows_output_as_it_comes_and_exits_as_the_run_did(rotina, outside):
    rotina.add("t", command=f"echo early; while [ ! -e {outside}/go ]; do sleep 0.02; done; echo late; exit 4")
    watching = rotina.spawn("run", "t")
    assert watching.stdout.readline() == "early\n"
    assert "already has run 1" in rotina("run", "t", expect=1).stderr
    following = rotina.spawn("log", "1", "-f")
    assert following.stdout.readline() == "early\n"
    (outside / "go").touch()
    assert (watching.stdout.read(), watching.wait(60), following.stdout.read()) == ("late\n", 1, "late\n")
    rotina("edit", "t", "--command", "echo fine")
    assert rotina.json("run", "t")["summary"] == "fine"
    assert rotina.json("run", "t", "--detach")["state"] == "queued"


def test_ctrl_c_stops_the_run_that_it_was_watching(rotina):
    rotina.add("t", command="echo here; sleep 600")
    watching = rotina.spawn("run", "t", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    watching.stdout.readline()
    watching.send_signal(signal.SIGINT)
    assert (watching.wait(60), rotina.history()[0].state) == (1, "stopped")


def test_run_does_not_wait_for_a_scheduler_that_has_died_or_may_not_start(rotina):
    rotina.add("t", command="echo here; sleep 600")
    assert "ROTINA_AUTOSTART" in rotina("run", "t", env={"ROTINA_AUTOSTART": "0"}, expect=1).stderr
    assert rotina.history() == []
    watching = rotina.spawn("run", "t")
    watching.stdout.readline()
    rotina.kill_scheduler()
    assert watching.wait(60) == 1


def test_status_exits_1_only_when_there_is_work_and_nothing_to_do_it(rotina, quick):
    assert (quick("status").exit_code, rotina.json("status")["scheduler"]) == (0, "stopped")
    rotina.add("t", when="in 3 days", command="true")
    assert quick("status").exit_code == 1
    assert all("nothing is running" in quick(command).stderr for command in ("list", "inbox", "history", "status"))
    rotina.serve()
    assert (rotina.json("status")["scheduler"], quick("list").stderr) == ("running", "")


def test_next_previews_a_schedule_or_a_task(quick):
    preview = quick(
        "next", "30 2 * * *", "--tz", "America/New_York", "--from", "2027-03-14T06:30Z", "-n", "2", "--json"
    )
    assert json.loads(preview.stdout) == ["2027-03-14T03:00:00.000-04:00", "2027-03-15T02:30:00.000-04:00"]
    added = json.loads(quick("add", "t", "--when", "every 2h", "--limit", "2", "--command", "true", "--json").stdout)
    assert json.loads(quick("next", "t", "--json").stdout) == added["upcoming"]
    assert len(added["upcoming"]) == 2


def test_listings_mask_credentials(quick):
    secrets = ["--env", "API_TOKEN=s3cret", "--env", "DB=postgres://me:s3cret@db/x", "--ping", "https://hc.test/s3cret"]
    added = quick("add", "t", "--command", "curl 'https://x.test/?a=1&token=s3cret'", "--env", "MODE=fast", *secrets)
    shown = [quick("show", "t").output, quick("show", "t", "--json").output, quick("list", "--json").output]
    assert "s3cret" not in "".join([added.output, *shown])
    assert "MODE=fast" in shown[0]


def test_edit_swaps_the_action_and_unsets_options(quick):
    quick("add", "t", "--prompt", "Go.", "--agent", "codex", "--model", "m", "--when", "daily at 9", "--catch-up")
    task = json.loads(quick("edit", "t", "--command", "true", "--unset", "catch-up", "--no-project", "--json").stdout)
    assert task["options"] == {"when": "daily at 9", "command": "true", "no-project": True}
    assert (task["kind"], task["agent"]) == ("standalone", None)


ADD = ["add", "new", "--command", "true"]


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["add", "new"], 2, "--prompt TEXT or --command CMD"),
        (["add", "two words", "--command", "true"], 2, "cannot be a task's name"),
        (["add", "tests", "--command", "true"], 1, "rotina edit tests"),
        ([*ADD, "--prompt", "Go."], 2, "exclude each other"),
        ([*ADD, "--model", "m"], 2, "--model has no meaning without --prompt"),
        ([*ADD, "--timeout", "10"], 2, "--timeout: '10' is ambiguous"),
        ([*ADD, "--grace", "soon"], 2, "'soon' is not a duration"),
        ([*ADD, "--when", "daily at 9", "--limit", "0"], 2, "--limit: '0' is not a whole number"),
        ([*ADD, "--when", "03/04/2099 9:00"], 2, "ambiguous"),
        ([*ADD, "--when", "0 0 30 2 *"], 2, "never"),
        ([*ADD, "--when", "2020-01-01 09:00"], 2, "in the past"),
        ([*ADD, "--when", "in 3 days", "--until", "in 1 day"], 2, "before the first run"),
        ([*ADD, "--tz", "Europe/Pariss"], 2, "Europe/Paris"),
        ([*ADD, "--sandbox", "none"], 2, "read-only, workspace-write"),
        ([*ADD, "--project", "nowhere"], 2, "there is no folder"),
        ([*ADD, "--env", "s3cret"], 2, "NAME=VALUE"),
        ([*ADD, "--sandbox", "read-only", "--leave-children"], 2, "cannot work"),
        ([*ADD, "--publish", "pr"], 2, "git repository"),
        (["add", "new", "--prompt", "x" * (2**20 + 1)], 2, "over the limit of 1 MB"),
        (["add", "new", "--prompt", "Go."], 2, "No agent is on your PATH"),
        (["add", "new", "--prompt", "Go.", "--agent", "claud"], 2, "Did you mean 'claude'?"),
        (["edit", "tests"], 2, "Nothing to change"),
        (["edit", "tests", "--unset", "limt"], 2, "Did you mean 'limit'?"),
        (["show", "tsets"], 1, "Did you mean 'tests'?"),
        (["pause", "tests", "nothing"], 1, "no task 'nothing'"),
        (["stop", "tests"], 1, "no active run"),
        (["log", "7"], 1, "no run 7"),
        (["archive", "i7"], 1, "no inbox item i7"),
        (["approve", "x"], 2, "not an inbox item's id"),
        (["lsit"], 2, "Did you mean 'list'?"),
    ],
)
def test_an_error_names_its_cause_and_changes_nothing(quick, args, status, words):
    quick("add", "tests", "--command", "true")
    before = quick("list", "--json").stdout
    refused = quick(*args)
    assert (refused.exit_code, refused.stdout) == (status, "")
    assert words in refused.stderr
    assert quick("list", "--json").stdout == before


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("max_run = 3", "Did you mean 'max_runs'?"),
        ("max_runs = 0", "max_runs"),
        ("max_runs = \n", "line 1"),
        ('day_budget = "5"', "not a budget"),
    ],
)
def test_a_bad_config_is_named_before_a_scheduler_starts(rotina, quick, text, words):
    (rotina.home / "config.toml").write_text(text)
    refused = quick("service", "start")
    assert (refused.exit_code, "config.toml" in refused.stderr, words in refused.stderr) == (2, True, True)


def test_a_config_broken_later_is_told_once_and_commands_go_on(rotina):
    rotina.add("t", command="true")
    rotina.run("t")
    (rotina.home / "config.toml").write_text("max_runs = many")
    assert [rotina.run("t").state for _ in range(2)] == ["succeeded"] * 2
    assert [(item.reason, item.count) for item in rotina.inbox()] == [("config", 1)]
