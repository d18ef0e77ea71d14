"""Real workers, and the command line of a machine that runs none."""

import json
import shutil
import stat
import subprocess
import sys

import pytest

from rotina.ledger import hosts
from rotina.service import runs, scheduler
from tests.support import codex_rig
from tests.support.agent_tasks import QUIET
from tests.support.cli import PROGRAM
from tests.support.model import Shell
from tests.support.postgres import PASSWORD
from tests.support.waiting import eventually


def test_a_run_on_a_worker_is_approved_followed_and_stopped_from_another_machine(machine, model, outside):
    laptop, builder = machine("laptop"), machine("builder")
    builder.use_agent(codex_rig, model)
    (builder.user_home / "app").mkdir()
    builder.work("build")
    model.script(Shell(f"touch {outside}/approved", escalate=True), Shell("sleep 600"), QUIET)
    place = "--runs-on", "build", "--project", "~/app", "--workspace", "local"
    laptop("add", "fix", *place, "--agent", "codex", "--prompt", "Do the scripted work.")

    following = laptop.spawn("run", "fix", stderr=subprocess.STDOUT)
    item = eventually(lambda: next((item for item in laptop.inbox() if item.awaits_answer), None))
    laptop("approve", item.id)
    assert any("Approved by" in line and "@laptop" in line for line in following.stdout)
    model.wait_for_request(2)
    laptop("stop", "fix")

    assert following.wait(60) == 1
    [run] = laptop.history()
    assert (run.state, run.host, run.folder) == ("stopped", "builder", str(builder.user_home / "app"))
    assert run.summary.endswith("@laptop.")
    assert (outside / "approved").exists()
    assert laptop.json("show", "fix")["author"].endswith("@laptop")
    assert [(each["host"], each["labels"]) for each in laptop.json("status")["workers"]] == [("builder", ["build"])]
    assert "can run any command on this machine" in builder.log_file.read_text()


def test_first_workers_set_up_the_schema_together_and_their_homes_remember_the_team(machine, postgres):
    ledger = postgres.new_database()
    one, two = machine("one", ledger), machine("two", ledger)
    (two.home / "host").unlink()
    for each in (one, two):
        each.spawn_worker("a", 'ünusual"' * 9)
    eventually(lambda: (one.home / "team.json").exists() and (two.home / "team.json").exists())
    eventually(lambda: len(hosts.every(one.context.db)) == 2)
    assert stat.S_IMODE((two.home / "team.json").stat().st_mode) == 0o600

    for each in (one, two):
        scheduler.stop(each.context)
    two.disconnect()
    del two.environment["ROTINA_DATABASE_URL"]
    one.add("t", command="true", no_project=True, runs_on='ünusual"' * 9)
    assert "rotina worker --label ünusual" in one("run", "t", expect=1).stderr
    run = runs.start(one.context, "t")
    two("service", "start")
    assert one.finished(run.id).host == (two.home / "host").read_text().strip()
    assert not (two.home / "ledger.db").exists()


def test_a_run_reaches_the_teams_ledger_and_never_sees_its_url(machine):
    laptop, builder = machine("laptop"), machine("builder")
    laptop.work()
    builder.work("build")
    on_builder = {"runs_on": "build", "no_project": True}
    laptop.add("hears", on="event:built", no_project=True, command='cat "$ROTINA_EVENTS"')
    laptop.add("emits", command=f"env; {PROGRAM} emit built --data '{{\"n\": 7}}'", **on_builder)
    peek = f"env; cat {builder.home}/team.json /proc/*/environ; true"
    laptop.add("peeks", command=peek, sandbox="read-only", **on_builder)
    laptop.add("asks", command="env", pass_env="ROTINA_DATABASE_URL", sandbox="read-only", **on_builder)

    ended = [laptop.run(name) for name in ("emits", "peeks", "asks")]
    assert [(run.state, run.host) for run in ended] == [("succeeded", "builder")] * 2 + [("failed", "builder")]
    heard = laptop.finished(eventually(lambda: laptop.history("hears"))[0].id)
    assert (heard.host, heard.parent, json.loads(heard.summary)[0]["data"]) == ("laptop", ended[0].id, {"n": 7})
    assert PASSWORD not in "".join(laptop.log(run.id) + run.summary for run in ended) + builder.log_file.read_text()


def test_a_handoff_crosses_machines_through_the_ledger(machine):
    buyer, analyst = machine("buyer"), machine("analyst")
    buyer.work()
    analyst.work()
    analyst.add("answers", consume="Analyst", on="request", no_project=True, command="echo three short")
    buyer.add("uses", collect="Buyer", on="return", command="cat > answer.json")
    (buyer.project / "stock.csv").write_text("item,count\n")
    sides = "--from", "Buyer", "--to", "Analyst"
    buyer("handoff", "send", *sides, "--ask", "What is short?", "--criterion", "Count.", "--input", "stock.csv")
    eventually(lambda: [run for run in buyer.history("uses") if run.state == "succeeded" and run.poll["completed"]])
    assert "three short" in (buyer.project / "answer.json").read_text()
    assert [each["condition"] for each in analyst.json("handoff", "list")] == ["used"]


def test_a_result_finished_while_cut_off_survives_the_workers_death(machine, ledger, relay, outside):
    laptop, builder = machine("laptop"), machine("builder", relay.through(ledger))
    command = f"echo; while [ ! -e {outside}/go ]; do sleep 0.02; done; echo result"
    laptop.add("t", runs_on="build", no_project=True, command=command)
    builder.work("build")
    run = runs.start(laptop.context, "t")
    eventually(lambda: laptop.log(run.id))
    relay.refuses = True
    (outside / "go").touch()
    eventually(lambda: list(builder.home.glob("unsaved/*")))
    builder.kill_scheduler()

    with laptop.context.db.write():
        laptop.context.db.execute("UPDATE hosts SET ticked_at = ticked_at - ?", hosts.SILENT_AFTER + 1)
    assert f"rotina release {run.id}" in laptop("log", run.id, "-f", expect=1).stderr
    assert laptop.json("release", run.id)["reason"] == "released"
    relay.refuses = False
    builder.spawn_worker("build")
    [item] = eventually(lambda: [item for item in laptop.inbox() if item.kind == "finding"])
    assert item.text.endswith("succeeded.\n\nresult")
    assert (laptop.log(run.id), laptop.history()[0].exit_code) == ("\nresult\n", 0)
    assert PASSWORD not in builder.log_file.read_text()


def test_a_copy_of_a_working_home_is_refused(machine, ledger):
    original, copy = machine("original"), machine("copy")
    original.work()
    shutil.copy(original.home / "host", copy.home)
    hurried = "from rotina.ledger import link; link._SESSION += '; SET lock_timeout = 50'"
    argv = [sys.executable, "-c", f"{hurried}; from rotina.cli import main; main()", "worker"]
    refused = subprocess.run(argv, env=copy.environment, capture_output=True, text=True, timeout=60)
    assert (refused.returncode, f"delete {copy.home}/host" in refused.stderr) == (1, True)


@pytest.mark.parametrize("module", ["psycopg", "procrastinate"])
def test_without_the_extra_it_says_how_to_install_it(rotina, postgres, outside, module):
    (outside / f"{module}.py").write_text("raise ImportError")
    variables = {"PYTHONPATH": str(outside), "ROTINA_DATABASE_URL": postgres.url("postgres")}
    assert "pip install '.[team]'" in rotina("worker", env=variables, expect=1).stderr


def test_a_worker_needs_a_shared_ledger_and_one_word_labels(rotina):
    assert "Set ROTINA_DATABASE_URL" in rotina("worker", "--label", "a", expect=2).stderr
    assert "'a b' is not one word" in rotina("worker", "--label", "a b", expect=2).stderr


def test_one_machine_imports_nothing_of_this(rotina):
    rotina.add("t", command="true")
    server = rotina.serve(env={"PYTHONPROFILEIMPORTTIME": "1"}, stderr=subprocess.PIPE)
    rotina.run("t")
    server.terminate()
    imports = server.communicate()[1] + rotina("list", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "rotina.ledger.sqlite" in imports
    assert [name for name in ("psycopg", "procrastinate", "team", "membership") if name in imports] == []
