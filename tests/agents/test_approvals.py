"""A real agent asks, the run waits, and a person, a rule or the deadline decides."""

import pexpect

from tests.support.agent_tasks import QUIET, RIGS, add_prompt, both_agents
from tests.support.cli import PROGRAM
from tests.support.model import Ask, Shell, Write
from tests.support.waiting import eventually


def next_request(rotina):
    return eventually(lambda: next((item for item in rotina.inbox() if item.awaits_answer), None))


def touch(path):
    return Shell(f"touch {path}", escalate=True)


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@both_agents
def test_a_run_waits_without_a_slot_and_goes_on_after_each_kind_of_answer(rotina, model, outside, agent):
    rotina.use_agent(RIGS[agent], model)
    (rotina.home / "config.toml").write_text("max_runs = 1\n")
    add_prompt(rotina, "asks", agent)
    rotina.add("other", command="true", no_project=True)
    command = f"echo 'two  words' > {outside}/approved"
    model.script(Shell(command, escalate=True), Write(outside / "denied", "new line\n"), Ask("Which colour?"), QUIET)

    run = rotina.start("asks")
    first = next_request(rotina)
    assert (first.kind, first.request.subject) == ("approval", command)
    assert command in rotina("inbox").stdout
    assert rotina.json("show", "asks")["needs_attention"]
    assert rotina.run("other").state == "succeeded"
    rotina("archive", first.id)
    assert (rotina.history("asks")[0].state, names_in(outside)) == ("waiting", [])
    rotina("approve", first.id)

    edit = next_request(rotina)
    assert f"{outside}/denied" in edit.text
    assert "\n+new line" in edit.text
    rotina("deny", edit.id, "Not that file.")
    assert "already denied" in rotina("approve", edit.id, expect=1).stderr

    question = next_request(rotina)
    assert question.kind == "question"
    assert "Which colour?" in question.text
    rotina("reply", question.id, "Vermilion")

    run = rotina.finished(run.id)
    assert (run.state, run.problem) == ("succeeded", False)
    assert names_in(outside) == ["approved"]
    assert "Not that file." in model.requests[-1].text
    assert "Vermilion" in model.requests[-1].text


@both_agents
def test_an_unanswered_request_is_denied_at_its_deadline(rotina, model, outside, agent):
    rotina.use_agent(RIGS[agent], model)
    add_prompt(rotina, "asks", agent, "--approval-timeout", "1s")
    model.script(touch(outside / "file"), QUIET)

    run = rotina.run("asks")

    assert (run.state, run.problem) == ("succeeded", True)
    assert f"nobody answered within 1s: touch {outside}/file" in run.summary
    assert names_in(outside) == []
    [request] = [item for item in rotina.inbox(archived_too=True) if item.kind == "approval"]
    assert "deadline" in rotina("approve", request.id, expect=1).stderr


def test_always_is_remembered_for_that_request_and_that_task_alone(rotina, model, outside):
    rotina.use_agent(RIGS["codex"], model)
    for name in ("trusted", "other"):
        add_prompt(rotina, name, "codex")
    log = Shell(f"echo ran >> {outside}/log", escalate=True)
    model.script(log, QUIET, log, touch(outside / "new"), QUIET, log, QUIET)

    run = rotina.start("trusted")
    rotina("approve", next_request(rotina).id, "--always")
    rotina.finished(run.id)

    run = rotina.start("trusted")
    assert next_request(rotina).request.subject == f"touch {outside}/new"
    rotina("stop", "trusted")
    assert rotina.finished(run.id).state == "stopped"
    assert not any(item.awaits_answer for item in rotina.inbox())

    model.script(log, QUIET)
    rotina.start("other")
    assert next_request(rotina).task == "other"
    assert (outside / "log").read_text() == "ran\nran\n"


@both_agents
def test_rules_answer_in_advance_and_the_rest_is_denied_when_nobody_is_asked(rotina, model, outside, agent):
    rotina.use_agent(RIGS[agent], model)
    rules = ("--allow", "touch", "--deny", f"touch {outside}/forbidden")
    add_prompt(rotina, "alone", agent, "--approval", "never", *rules)
    compound = f"touch {outside}/half && mkdir {outside}/other-half"
    steps = [touch(outside / "allowed"), touch(outside / "forbidden"), Shell(compound, escalate=True)]
    model.script(*steps, Shell("touch inside"), QUIET)

    run = rotina.run("alone")

    assert names_in(outside) == ["allowed"]
    assert (rotina.project / "inside").exists()
    assert run.problem
    assert f"--deny rule forbids it: touch {outside}/forbidden" in run.summary
    assert f"(--approval never): {compound}" in run.summary
    [item] = rotina.inbox()
    assert compound in item.text
    assert not item.awaits_answer


@both_agents
def test_a_deny_rule_holds_at_full_access_against_the_users_own_allow_rules(rotina, model, outside, agent):
    rotina.use_agent(RIGS[agent], model)
    RIGS[agent].loosen(rotina.user_home)
    add_prompt(rotina, "free", agent, "--sandbox", "danger-full-access", "--deny", "touch")
    model.script(Shell(f"touch {outside}/forbidden"), Shell(f"mkdir {outside}/made"), QUIET)

    assert rotina.run("free").problem
    assert names_in(outside) == ["made"]


def test_run_asks_in_place_on_a_terminal(rotina, model, outside):
    rotina.use_agent(RIGS["codex"], model)
    add_prompt(rotina, "asks", "codex")
    model.script(touch(outside / "yes"), touch(outside / "no"), Ask("Which colour?"), QUIET)

    terminal = pexpect.spawn(
        PROGRAM, ["run", "asks"], cwd=rotina.project, env=rotina.environment, encoding="utf-8", timeout=90
    )
    with terminal:
        for shown, prompt, answer in [
            (f"asks to run: touch {outside}/yes", "Allow it?", "y"),
            (f"asks to run: touch {outside}/no", "Allow it?", "n"),
            ("Which colour?", "Your answer", "Vermilion"),
        ]:
            terminal.expect_exact(shown)
            terminal.expect_exact(prompt)
            terminal.sendline(answer)
        terminal.expect_exact("All well.")
        terminal.expect(pexpect.EOF)
        assert terminal.wait() == 0

    assert names_in(outside) == ["yes"]
    assert "Vermilion" in model.requests[-1].text
