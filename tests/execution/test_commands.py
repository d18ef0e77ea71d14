"""A command's folder, environment, output and result."""

import shutil
import subprocess
from pathlib import Path

import pytest

from rotina.model.limits import MEGABYTE
from rotina.model.masking import Secrets
from rotina.service import runs, tasks
from tests.support.waiting import eventually


def variables(rotina, run):
    return dict(line.split("=", 1) for line in rotina.log(run.id).splitlines())


def test_output_is_a_finding_silence_is_not_and_a_bad_exit_is_a_failure(rotina):
    for name, command in {"loud": "echo one; echo two >&2", "quiet": "echo", "bad": "echo why; exit 3"}.items():
        rotina.add(name, command=command)
    loud, quiet, bad = map(rotina.run, ("loud", "quiet", "bad"))
    assert (loud.verdict, loud.summary, quiet.state, quiet.verdict) == ("finding", "one\ntwo", "succeeded", "nothing")
    assert (bad.state, bad.reason, bad.exit_code, bad.problem) == ("failed", "exit", 3, True)
    assert [(item.kind, item.text) for item in rotina.inbox()] == [
        ("failure", "The command exited with status 3.\nwhy"),
        ("finding", "one\ntwo"),
    ]


def test_the_check_must_pass_too(rotina):
    rotina.add("t", command="touch made", check="test -e made && cat wanted")
    assert rotina.run("t").reason == "check"
    (rotina.project / "wanted").touch()
    assert rotina.run("t").state == "succeeded"


def test_the_environment_is_the_tasks_and_not_the_schedulers(rotina):
    rotina.serve(env={"ANTHROPIC_API_KEY": "sk-scheduler", "SSH_AUTH_SOCK": "/run/agent", "LANG": "C"})
    options = ["--command", "env", "--env", "A=b=c d", "--pass-env", "SSH_AUTH_SOCK", "--when", "in 1 second"]
    added = rotina("add", "t", *options, "--catch-up", env={"OPENAI_API_KEY": "sk-shell", "OTHER": "x"})
    assert "OPENAI_API_KEY from your shell will not reach a run" in added.stderr
    eventually(rotina.history)
    scheduled = rotina.finished(1)
    seen = variables(rotina, scheduled)
    assert seen.keys() - {"PWD", "OLDPWD", "SHLVL", "_"} == {
        *("PATH", "HOME", "LANG", "TZ", "A", "SSH_AUTH_SOCK"),
        *("ROTINA_HOME", "ROTINA_TASK", "ROTINA_RUN", "ROTINA_RUN_MARK", "ROTINA_STATE", "ROTINA_DUE_AT"),
    }
    assert (seen["A"], seen["LANG"], seen["ROTINA_TASK"], seen["ROTINA_RUN"]) == ("b=c d", "C.UTF-8", "t", "1")
    assert seen["ROTINA_DUE_AT"] == scheduled.due_at.isoformat(timespec="milliseconds")
    assert variables(rotina, rotina.run("t")).keys() == seen.keys() - {"ROTINA_DUE_AT"}


def test_a_variable_that_the_scheduler_lacks_fails_by_name(rotina):
    rotina.add("t", command="true", pass_env=["NOT_THERE"])
    run = rotina.run("t")
    assert (run.reason, "NOT_THERE" in run.summary) == ("setup", True)


def test_a_tool_on_the_path_at_add_is_found_and_named_once_it_has_moved(rotina, outside):
    tool = outside / "rare-tool"
    tool.write_text("#!/bin/sh\necho found\n")
    tool.chmod(0o755)
    rotina.serve(env={"PATH": "/usr/bin:/bin"})
    rotina("add", "t", "--command", "rare-tool", env={"PATH": f"{outside}:/usr/bin:/bin"})
    assert rotina.run("t").summary == "found"
    moved = tool.rename(rotina.user_home / "rare-tool")
    failed = rotina.run("t")
    assert (failed.reason, "rare-tool: not found" in failed.summary) == ("setup", True)
    rotina("edit", "t", "--refresh-env", env={"PATH": f"{moved.parent}:/usr/bin:/bin"})
    assert rotina.run("t").summary == "found"


def test_input_ends_at_once_though_the_schedulers_is_open(rotina):
    rotina.serve(stdin=subprocess.PIPE)
    rotina.add("t", command="cat; echo ended")
    assert rotina.run("t").summary == "ended"


def test_an_env_file_is_read_at_each_start_and_its_secrets_are_stored_nowhere(rotina, outside):
    env_file = outside / "env"
    env_file.write_text("TOKEN=first-secret\n")
    rotina.add("t", env_file=str(env_file), command='echo "$TOKEN $MODE ${#TOKEN}"; exit 1')
    assert rotina.log(rotina.run("t").id) == "***  12\n"
    env_file.write_bytes(b"\xef\xbb\xbf# saved on Windows\r\nexport TOKEN = 'second $HOME secret'\r\n\r\nMODE=1\r\n")
    assert rotina.run("t").summary.endswith("*** 1 19")
    env_file.write_text("TOKEN=first-secret\n\nthis is wrong\n")
    assert "line 3" in rotina.run("t").summary
    env_file.unlink()
    assert (rotina.run("t").reason, str(env_file) in rotina.history()[0].summary) == ("setup", True)
    assert not any(b"-secret" in path.read_bytes() for path in rotina.home.glob("ledger.db*"))


@pytest.mark.parametrize("size", range(1, 12))
def test_a_secret_is_masked_wherever_the_chunks_split_it(size):
    secrets, text = Secrets(["hunter2", "hunter2-and-more"]), b"a hunter2 b hunter2-and-more hunthunter2 hunt"
    chunks = [secrets.stream(text[start : start + size]) for start in range(0, len(text), size)]
    assert b"".join(chunks) + secrets.end_of_stream() == b"a *** b *** hunt*** hunt"


def test_each_standalone_run_gets_an_empty_folder_that_stays_only_if_used(rotina):
    rotina.add("t", no_project=True, command='ls -A; [ -e "$ROTINA_STATE/seen" ] || touch left "$ROTINA_STATE/seen"')
    first, second = rotina.run("t"), rotina.run("t")
    assert (Path(first.folder, "left").exists(), second.summary, Path(second.folder).exists()) == (True, "", False)


def test_a_project_that_has_gone_fails_the_run_by_name(rotina, outside):
    rotina.add("t", project=str(outside), command=f"touch {rotina.project}/ran")
    shutil.rmtree(outside)
    run = rotina.run("t")
    assert (run.reason, str(outside) in run.summary, (rotina.project / "ran").exists()) == ("setup", True, False)
    tasks.edit(rotina.context, "t", {"project": str(rotina.project)})
    assert rotina.run("t").state == "succeeded"


def test_of_a_flood_the_first_and_last_megabyte_are_kept(rotina):
    rotina.add("t", command="echo first; head -c 30000000 /dev/zero | tr '\\0' x; echo last")
    run = rotina.run("t")
    head, note, tail = runs.log(rotina.context, run.id)
    assert (head.text[:6], len(head.text), tail.text[-5:]) == ("first\n", MEGABYTE, "last\n")
    assert MEGABYTE <= len(tail.text) < MEGABYTE + 20_000
    assert note.text.startswith(f"{30_000_011 - len(head.text) - len(tail.text):,} bytes were cut")
    assert len(run.summary) < 5000


def test_bytes_that_are_not_text_do_no_harm(rotina):
    rotina.add("t", command=r"printf 'a\000b\377\303'; sleep 0.1; printf '\251'")
    run = rotina.run("t")
    assert (run.summary, rotina.log(run.id)) == ("a\ufffdb\ufffdé", "a\0b\ufffdé")
