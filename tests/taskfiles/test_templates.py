import json

import pytest

from rotina.handoff.sending import Draft
from rotina.model.errors import InvalidError
from rotina.service import handoffs
from rotina.service.taskfiles import from_template
from tests.support import claude_rig, codex_rig
from tests.support.github import ADDRESS, GitHub
from tests.support.model import Answer, Shell
from tests.support.repositories import make_repository, shell
from tests.support.waiting import eventually


def verdict(kind, summary):
    return Answer({"verdict": kind, "summary": summary, "next_step": None, "follow_up": None, "handoff": None})


def add(rotina, template, *settings, **options):
    return rotina.add("t", **from_template(template, settings, options))


def test_the_five_are_listed_with_their_placeholders(rotina):
    listed = {each["name"]: [blank["name"] for blank in each["placeholders"]] for each in rotina.json("templates")}
    assert listed == {
        "dependency-review": [],
        "deploy-watch": ["log"],
        "issue-triage": ["repository"],
        "morning-tests": ["command"],
        "queue-analyst": ["scope", "recipient"],
    }
    assert "--set log=" in rotina("templates", "deploy-watch").stdout


@pytest.mark.parametrize(
    ("template", "settings", "cause"),
    [
        ("deploy-watch", [], "--set log="),
        ("deploy-watch", ["log= "], "--set log="),
        ("deploy-watch", ["log"], "KEY=VALUE"),
        ("deploy-watch", ["log=a", "lgo=b"], "no placeholder 'lgo'"),
        ("deploy-wach", [], "Did you mean 'deploy-watch'"),
    ],
)
def test_what_is_unfilled_or_unknown_is_refused(template, settings, cause):
    with pytest.raises(InvalidError, match=cause):
        from_template(template, settings, {})


def test_flags_win_over_the_template():
    options = from_template("deploy-watch", ["log=~/a {{log}}"], {"--when": "every 1m", "forever": True})
    assert (options["when"], "limit" in options) == ("every 1m", False)
    assert options["if_new"].endswith(" -- ~/'a {{log}}'")


def test_morning_tests_runs_the_command_and_cannot_change_the_project(rotina, model):
    rotina.use_agent(claude_rig, model)
    rotina("add", "t", "--template", "morning-tests", "--set", "command=sh check.sh")
    (rotina.project / "check.sh").write_text("echo FAILED test_total; touch installed 2>/dev/null; exit 1")
    model.script(Shell("sh check.sh"), verdict("finding", "sh check.sh failed: test_total."))
    assert rotina.run("t").state == "succeeded"
    assert "sh check.sh" in model.requests[0].text
    assert "FAILED test_total" in model.tool_results[0]
    assert not (rotina.project / "installed").exists()
    assert [item.text for item in rotina.inbox()] == ["sh check.sh failed: test_total."]


def test_dependency_review_looks_from_a_worktree_and_leaves_nothing(rotina, model):
    make_repository(rotina.project)
    rotina.use_agent(codex_rig, model)
    task = add(rotina, "dependency-review")
    assert (task.upcoming[1] - task.upcoming[0]).days == 7
    model.script(Shell("(echo two > notes.txt) 2>/dev/null; cat notes.txt; pwd"), verdict("nothing", "All current."))
    run = rotina.run("t")
    assert (run.state, run.problem) == ("succeeded", False)
    assert run.folder != str(rotina.project)
    assert f"one\n{run.folder}" in model.tool_results[0]
    assert len(shell(rotina.project, "git worktree list; git status --short").splitlines()) == 1
    assert [item.text for item in rotina.inbox()] == ["All current."]


def test_deploy_watch_calls_the_model_only_for_news_and_ends_with_the_deploy(rotina, model):
    log = rotina.project / "-a 'b'; $(touch c).log"
    log.write_text("building\n")
    rotina.use_agent(codex_rig, model)
    task = add(rotina, "deploy-watch", f"log={log.name}")
    assert (task.kind, task.schedule, task.limit) == ("heartbeat", "every 10 minutes", 3)
    assert (rotina.run("t").reason, model.requests) == ("gate", [])
    model.script(verdict("finding", "Retrying."), verdict("finished", "Deployed."))
    log.write_text("building\nERROR: retry\n")
    first = rotina.run("t")
    assert rotina.run("t").reason == "gate"
    log.write_text("building\nERROR: retry\nDeployed v2\n")
    assert rotina.run("t").thread == first.thread
    assert ["3:Deployed v2" in request.text for request in model.requests] == [False, True]
    assert sorted(item.text for item in rotina.inbox()) == ["Deployed.", "Retrying."]
    assert rotina.json("show", "t")["state"] == "completed"


def test_deploy_watch_speaks_on_running_out(rotina, model):
    (rotina.project / "log").write_text("building\n")
    rotina.use_agent(codex_rig, model)
    rotina.serve()
    add(rotina, "deploy-watch", "log=log", when="every 1s", limit=1)
    assert "ran out" in eventually(rotina.inbox)[0].text
    assert model.requests == []


class Tracker(GitHub):
    def answer(self, method, path, query, body):
        assert (method, path, query["state"]) == ("GET", "/repos/acme/shop/issues", ["open"])
        return 200, self.open


def test_issue_triage_hands_over_each_item_once(rotina, model):
    shell(make_repository(rotina.project), f"git remote add origin {ADDRESS}")
    rotina.use_agent(codex_rig, model)
    with Tracker() as github:
        variables = {**github.environment, "GH_HOST": "github.localhost", "NO_PROXY": "127.0.0.1"}
        env_file = rotina.user_home / "triage.env"
        env_file.write_text("".join(f"{name}={value}\n" for name, value in variables.items()))
        github.open = []
        elsewhere = from_template("issue-triage", ["repository=acme/shop"], {"no_project": True})
        rotina.add("named", **elsewhere, env_file=str(env_file))
        assert rotina.run("named").reason == "gate"
        add(rotina, "issue-triage", env_file=str(env_file))
        model.script(verdict("finding", "1 needs an answer."), verdict("nothing", "Nobody is needed."))
        github.open = [{"html_url": "shop/issues/1", "title": "Old"}, {"html_url": "shop/pull/2", "draft": True}]
        assert (run := rotina.run("t")).state == "succeeded", run.summary
        github.open[0]["title"] = "Renamed"
        assert rotina.run("t").reason == "gate"
        github.open[1]["draft"] = False
        assert rotina.run("t").state == "succeeded"
    told = [("shop/issues/1" in request.text, "shop/pull/2" in request.text) for request in model.requests]
    assert told == [(True, False), (False, True)]
    assert [item.text for item in rotina.inbox()] == ["1 needs an answer."]


def test_queue_analyst_only_reads_and_answers(rotina, model, outside):
    rotina.use_agent(codex_rig, model)
    exchange = str(outside / "exchange")
    handoffs.send(rotina.context, Draft(origin="Buyer", recipient="Other", ask="Not yours.", criterion="-"), exchange)
    task = add(rotina, "queue-analyst", "scope=stock", exchange=exchange)
    assert (task.timezone, task.next_run.hour, task.next_run.weekday() < 5) == ("America/Sao_Paulo", 9, True)
    assert (rotina.run("t").state, model.requests) == ("succeeded", [])
    draft = Draft(id="PED-7", origin="Buyer", recipient="Analyst", ask="What is short?", criterion="Below minimum.")
    handoffs.send(rotina.context, draft, exchange)
    rest = dict.fromkeys(["cobertura", "conferencia", "efeitos", "limites", "proximo_movimento"], "-")
    model.script(Shell("touch order"), Answer({"situacao": "resultado_disponivel", "resultado": "Bolts.", **rest}))
    assert rotina.run("t").poll["completed"] == ["PED-7"]
    assert json.loads((outside / "exchange/Fila/PED-7/r1/retorno.json").read_text())["resultado"] == "Bolts."
    assert not (rotina.project / "order").exists()
