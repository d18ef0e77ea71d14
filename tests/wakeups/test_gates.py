from rotina.service import runs
from tests.support import claude_rig
from tests.support.model import HttpError
from tests.support.wakeups import verdict

SHOW = 'cat "$ROTINA_GATE"; test ! -e broken'


def how(run):
    return run.state, run.reason


def test_a_heartbeat_spends_nothing_on_100_wake_ups_with_no_change(rotina, model):
    rotina.use_agent(claude_rig, model)
    status = rotina.project / "status"
    status.write_text("pending")
    rotina.add("watch", prompt="Watch.", thread="new", if_changed="cat status", when="daily at 9", forever=True)
    model.script(verdict("nothing"))
    first = rotina.run("watch")
    asked = len(model.requests)

    assert {how(rotina.run("watch")) for _ in range(100)} == {("skipped", "gate")}
    assert len(model.requests) == asked
    assert rotina.inbox() == rotina.history(problems=True) == []

    status.write_text("turned green")
    model.script(HttpError(400))
    assert rotina.run("watch").state == "failed"
    asked = len(model.requests)
    model.script(verdict("finding", "Green."))
    woken = rotina.run("watch")
    assert (woken.summary, woken.thread) == ("Green.", first.thread)
    assert "turned green" in model.requests[-1].text
    assert how(rotina.run("watch")) == ("skipped", "gate")
    assert len(model.requests) == asked + 1


def test_if_tells_a_closed_gate_from_a_broken_one(rotina):
    rotina.add("t", command=SHOW, **{"if": "echo why; exit $(cat code)"})
    for code, expected in [(1, ("skipped", "gate")), (0, ("succeeded", None)), (2, ("failed", "gate"))]:
        (rotina.project / "code").write_text(str(code))
        run = rotina.run("t")
        assert (how(run), run.problem) == (expected, code == 2)
        assert code == 1 or "why" in run.summary


def test_if_new_hands_over_each_line_until_a_good_run_has_had_it(rotina):
    lines, broken = rotina.project / "lines", rotina.project / "broken"
    rotina.add("t", command=SHOW, if_new="cat lines")
    assert how(rotina.run("t")) == ("failed", "gate")  # a missing file is not "nothing new"
    lines.write_text("a\nb\na\n")
    assert rotina.run("t").summary == "a\nb"
    lines.write_bytes(b"b\r\n\r\n$(touch ran)\r\na")
    broken.touch()
    assert rotina.run("t").state == "failed"
    broken.unlink()
    assert rotina.run("t").summary == "$(touch ran)"
    assert how(rotina.run("t")) == ("skipped", "gate")
    assert not (rotina.project / "ran").exists()


def test_if_changed_sees_bytes_that_are_not_text_and_a_status_with_no_output(rotina):
    rotina.add("bytes", command="true", if_changed="cat data")
    rotina.add("status", command="true", if_changed="grep -q ready data")
    for name, contents in [("bytes", [b"\xe7", b"\xe3"]), ("status", [b"waiting", b"ready"])]:
        for content in contents:
            (rotina.project / "data").write_bytes(content)
            assert [rotina.run(name).state for _ in range(2)] == ["succeeded", "skipped"]


def test_a_gate_is_held_to_the_sandbox_and_the_timeout(rotina, outside):
    rotina.add("out", command="true", sandbox="workspace-write", if_changed=f"touch {outside}/mark")
    rotina.add("slow", command="true", timeout="1s", **{"if": "sleep 600"})
    assert how(rotina.run("out")) == ("failed", "gate")
    assert list(outside.iterdir()) == []
    assert how(rotina.run("slow")) == ("failed", "timeout")
    assert len(runs.recent(rotina.context, problems=True)) == 2
