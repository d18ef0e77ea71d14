"""The short form of the fault campaign, and ledgers that cannot be written."""

import contextlib
import os
import sqlite3
import subprocess

import pytest

from rotina.ledger import sqlite
from rotina.model.errors import LedgerError
from rotina.service import catalog
from tests.support.campaign import Campaign
from tests.support.cli import PROGRAM
from tests.support.waiting import eventually


def test_kills_at_random_moments_lose_double_and_orphan_nothing(rotina):
    campaign = Campaign(rotina, seed=7)
    for _ in range(12):
        campaign.strike()
    rotina.serve()
    eventually(lambda: len({run.task for run in rotina.history() if run.exit_code is not None}) == 12)
    assert campaign.audit()["succeeded"]


def test_a_locked_ledger_refuses_a_writer_by_cause_and_only_delays_the_scheduler(rotina, outside, monkeypatch):
    monkeypatch.setattr(sqlite, "_PATIENCE_SECONDS", 0.05)
    rotina.add(
        "t", command=f"echo; while [ ! -e {outside}/go ]; do sleep 0.02; done; touch {outside}/done; echo result"
    )
    with monkeypatch.context() as patient:
        patient.setattr(sqlite, "_PATIENCE_SECONDS", 60)
        run = rotina.start("t")
        eventually(lambda: rotina.log(run.id))
    with contextlib.closing(sqlite3.connect(rotina.home / "ledger.db", timeout=60)) as intruder:
        intruder.execute("BEGIN IMMEDIATE")
        (outside / "go").touch()
        eventually((outside / "done").exists)
        with pytest.raises(LedgerError, match="Another program is holding it"):
            rotina.add("other", command="true")
        assert catalog.names(rotina.context) == ["t"]
    assert rotina.finished(run.id).summary == "result"


def in_namespace(rotina, mounts, script):
    """Run a shell script in a mount namespace of its own."""
    argv = [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--unshare-pid",
        "--die-with-parent",
        *map(str, mounts),
        "sh",
        "-c",
        script,
    ]
    environment = {**rotina.environment, "PATH": f"{os.path.dirname(PROGRAM)}:/usr/bin:/bin"}
    return subprocess.run(argv, cwd=rotina.project, env=environment, capture_output=True, text=True, timeout=150)


def test_a_read_only_home_is_refused_by_name(rotina):
    rotina.add("t", command="true")
    rotina.disconnect()
    done = in_namespace(rotina, ["--ro-bind", rotina.home, rotina.home], "rotina add u --command true; rotina serve")
    assert done.returncode == 1
    assert [str(rotina.home) in line for line in done.stderr.splitlines()] == [True, True]
    assert catalog.names(rotina.context) == ["t"]


def test_a_full_disk_loses_no_result_and_refuses_new_work_by_cause(rotina):
    script = """
        rotina add t --command 'cat /dev/zero 2>/dev/null >"$ROTINA_HOME/filler"; touch full; seq 50000; echo result'
        rotina run t --detach
        until [ -e full ]; do sleep 0.02; done
        rotina add big --command "true $(seq -s. 20000)"
        rm "$ROTINA_HOME/filler"
        rotina log 1 -f | tail -n 2
        rotina history --json | grep -o '"state":"[a-z]*"'
    """
    done = in_namespace(rotina, ["--size", 8 * 2**20, "--tmpfs", rotina.home], script)
    assert "Free some disk space" in done.stderr
    assert done.stdout.splitlines()[-3:] == ["50000", "result", '"state":"succeeded"']
