"""However a run ends, nothing that it started is left."""

import signal
import subprocess

import psutil

from rotina.service import runs, scheduler
from tests.support.unruly import Unruly
from tests.support.waiting import eventually, is_alive


def test_children_end_with_their_command(rotina, outside):
    unruly = Unruly(outside)
    rotina.add("t", command=unruly.command(then="echo done"))
    run = rotina.run("t")
    assert (run.state, run.summary, unruly.survivors()) == ("succeeded", "done", [])


def test_stop_ends_the_tree_and_leaves_the_schedule(rotina, outside):
    unruly = Unruly(outside)
    next_run = rotina.add("t", when="in 3 days", command=unruly.command()).next_run
    rotina.start("t")
    unruly.pids()
    assert rotina.json("stop", "t")["state"] == "stopped"
    assert (unruly.survivors(), rotina.inbox()) == ([], [])
    assert rotina.json("show", "t")["next_run"] == next_run.isoformat(timespec="milliseconds")


def test_a_deleted_tasks_run_goes_on_and_can_still_be_stopped(rotina):
    rotina.add("t", command="echo here; sleep 600")
    run = rotina.start("t")
    eventually(lambda: rotina.log(run.id))
    assert "goes on" in rotina("delete", "t").stderr
    rotina("stop", "t")
    assert [each["state"] for each in rotina.json("history", "t")] == ["stopped"]


def test_a_timeout_fails_the_run_and_the_next_occurrence_runs(rotina):
    rotina.add("t", when="every 3s", timeout="1s", command="echo $$; exec sleep 600")
    rotina.serve()

    def timed_out():
        return [run for run in rotina.history("t") if (run.state, run.reason) == ("failed", "timeout")]

    eventually(lambda: len(timed_out()) >= 2)
    assert not any(is_alive(int(rotina.log(run.id))) for run in timed_out())


def test_a_killed_scheduler_leaves_no_process_and_the_run_is_interrupted_and_not_repeated(rotina, outside):
    unruly = Unruly(outside)
    rotina.add("t", when="in 1 second", catch_up=True, command=unruly.command())
    keepers = psutil.Process(rotina.serve().pid)
    unruly.pids()
    everyone = keepers.children(recursive=True)
    rotina.kill_scheduler()
    eventually(lambda: not any(is_alive(process.pid) for process in everyone))
    rotina.serve()
    run = rotina.finished(1)
    assert (run.state, run.problem, len(rotina.history())) == ("interrupted", True, 1)
    assert [(item.kind, item.run) for item in rotina.inbox()] == [("failure", 1)]
    assert rotina.json("show", "t")["state"] == "completed"


def test_after_a_double_kill_the_next_scheduler_sweeps_before_it_frees_the_project(rotina, outside):
    unruly = Unruly(outside, ways=("plain", "session", "orphan", "nohup"))
    rotina.add("t", command=unruly.command())
    rotina.start("t")
    pids = unruly.pids()
    alive = " ".join(f"grep -qs ') [^Z]' /proc/{pid}/stat && echo {pid};" for pid in pids)
    rotina.add("next", command=f"{alive} true")
    queued = rotina.start("next")
    first = psutil.Process(rotina.scheduler_pid)
    first.suspend()
    for keeper in first.children():
        keeper.kill()
    rotina.kill_scheduler()
    assert len(unruly.survivors()) == 4
    with rotina.context.db.write():  # and meanwhile the clock went back five hours
        rotina.context.db.execute("UPDATE runs SET started_at = started_at + 18000000")
        rotina.context.db.execute("UPDATE hosts SET ticked_at = ticked_at + 18000000")
    rotina.serve()
    assert (rotina.finished(queued.id).summary, rotina.finished(1).state) == ("", "interrupted")


def test_a_killed_keeper_fails_its_run_and_its_processes_are_swept(rotina, outside):
    unruly = Unruly(outside, ways=("plain", "orphan"))
    rotina.add("t", command=unruly.command())
    run = rotina.start("t")
    unruly.pids()
    for keeper in psutil.Process(rotina.scheduler_pid).children():
        keeper.kill()
    assert (rotina.finished(run.id).reason, unruly.survivors()) == ("keeper", [])


def test_leave_children_lets_a_daemon_live_and_go_on_printing(rotina, outside):
    daemon = f"while [ ! -e {outside}/go ]; do sleep 0.02; done; seq 100000; touch {outside}/survived"
    rotina.add("t", leave_children=True, command=f"({daemon}) & echo started")
    assert rotina.run("t").summary == "started"
    scheduler.stop(rotina.context)
    (outside / "go").touch()
    assert eventually((outside / "survived").exists)


def test_sigterm_lets_a_run_finish_for_a_while_and_then_ends_it(rotina, outside):
    (rotina.home / "config.toml").write_text('shutdown_grace = "10m"\n')
    rotina.add("quick", no_project=True, command=f"echo; while [ ! -e {outside}/go ]; do sleep 0.02; done")
    rotina.add("slow", no_project=True, command="echo; sleep 600")
    server = rotina.serve(stderr=subprocess.PIPE)
    quick, slow = rotina.start("quick"), rotina.start("slow")
    eventually(lambda: rotina.log(quick.id) and rotina.log(slow.id))
    server.send_signal(signal.SIGTERM)
    assert any("waiting for 2 runs" in line for line in server.stderr)
    (outside / "go").touch()
    assert rotina.finished(quick.id).state == "succeeded"
    (rotina.home / "config.toml").write_text("")
    server.send_signal(signal.SIGTERM)
    assert server.wait(60) == 0
    assert (rotina.finished(slow.id).state, rotina.finished(slow.id).reason) == ("interrupted", "shutdown")


def test_service_stop_ends_runs_after_the_grace_and_drain_waits_for_them(rotina, outside):
    (rotina.home / "config.toml").write_text('shutdown_grace = "0s"\n')
    rotina.add("t", command=f"echo; while [ ! -e {outside}/go ]; do sleep 0.02; done")
    run = rotina.start("t")
    eventually(lambda: rotina.log(run.id))
    rotina("service", "stop")
    assert runs.get(rotina.context, run.id).state == "interrupted"
    run = rotina.start("t")
    eventually(lambda: rotina.log(run.id))
    draining = rotina.spawn("service", "stop", "--drain")
    eventually(lambda: (rotina.home / "scheduler.log").read_text().count("Stopping") == 2)
    (outside / "go").touch()
    assert draining.wait(60) == 0
    assert runs.get(rotina.context, run.id).state == "succeeded"


def test_under_nohup_the_scheduler_outlives_its_terminal_and_its_runs_do_not_ignore_hangups(rotina):
    server = rotina.serve(preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    server.send_signal(signal.SIGHUP)
    rotina.add("t", command="kill -HUP $$")
    assert (rotina.run("t").exit_code, rotina.scheduler_pid) == (-signal.SIGHUP, server.pid)


def test_there_is_one_scheduler_for_a_home(rotina):
    first = rotina.serve()
    assert f"already running for {rotina.home} (process {first.pid})" in rotina("serve", expect=1).stderr


def test_a_run_inherits_no_descriptor_and_no_ignored_signal(rotina):
    rotina.add("t", command="ls /proc/$$/fd; grep -E 'SigIgn|SigBlk' /proc/self/status; true")
    *descriptors, _, blocked, _, ignored = rotina.run("t").summary.split()
    assert [each for each in descriptors if int(each) < 10] == ["0", "1", "2"]
    assert (int(blocked, 16), int(ignored, 16) & 0x7FFFFFFF) == (0, 0)
