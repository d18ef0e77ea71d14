"""What a real agent spends is counted for each run, capped, and never retried in a stream."""

from datetime import UTC, datetime

import pytest

from rotina.model.instants import HOUR, MINUTE, to_instant, wall_clock
from tests.support.agent_tasks import QUIET, RIGS, add_prompt, both_agents
from tests.support.model import INPUT_TOKENS, OUTPUT_TOKENS, Hang, HttpError, Shell, UsageLimit
from tests.support.waiting import eventually

REQUEST = INPUT_TOKENS + OUTPUT_TOKENS


@both_agents
def test_each_wake_up_counts_only_its_own_spending(rotina, model, agent):
    rotina.use_agent(RIGS[agent], model)
    add_prompt(rotina, "beat", agent, "--thread", "new", "--limit", "5", "--when", "every 1h")
    model.script(QUIET, QUIET)

    first, second = rotina.run("beat"), rotina.run("beat")

    assert first.thread == second.thread
    assert [(run.input_tokens, run.output_tokens) for run in (first, second)] == [(INPUT_TOKENS, OUTPUT_TOKENS)] * 2
    [spend] = rotina.json("usage")
    assert (spend["task"], spend["runs"], spend["input_tokens"]) == ("beat", 2, 2 * INPUT_TOKENS)
    assert spend["day"] == second.finished_at.astimezone(UTC).date().isoformat()
    if agent == "codex":
        assert (first.cost_usd, second.cost_usd, spend["cost_usd"]) == (None, None, None)
        assert "unknown" in rotina("usage").stdout
    else:
        assert first.cost_usd > 0
        assert (second.cost_usd, spend["cost_usd"]) == pytest.approx((first.cost_usd, 2 * first.cost_usd))


@both_agents
def test_a_run_is_ended_at_its_budget(rotina, model, agent):
    rotina.use_agent(RIGS[agent], model)
    add_prompt(rotina, "greedy", agent, "--run-budget", f"{REQUEST + 1} tokens")
    model.script(Shell("true"), Shell("true"), Hang())

    run = rotina.json("run", "greedy", expect=1)

    assert (run["state"], run["reason"]) == ("failed", "budget")
    assert run["input_tokens"] + run["output_tokens"] == 2 * REQUEST
    assert "--run-budget" in rotina.inbox()[0].text


def test_a_budget_in_money_ends_claude_and_is_refused_for_codex(rotina, model):
    for rig in RIGS.values():
        rotina.use_agent(rig, model)
    add_prompt(rotina, "greedy", "claude", "--run-budget", "0.001 USD")
    model.script(Shell("true"), Shell("true"), QUIET)

    run = rotina.run("greedy")

    assert (run.state, run.reason) == ("failed", "budget")
    assert run.cost_usd > 0.001
    assert "reports no cost" in rotina("edit", "greedy", "--agent", "codex", expect=1).stderr


def test_the_days_budgets_rest_a_task_and_then_all_of_them(rotina, model):
    rotina.use_agent(RIGS["codex"], model)
    (rotina.home / "config.toml").write_text(f'day_budget = "{2 * REQUEST} tokens"\n')
    add_prompt(rotina, "capped", "codex", "--day-budget", f"{REQUEST} tokens")
    add_prompt(rotina, "other", "codex")
    model.script(QUIET, QUIET)

    runs = [rotina.run(name) for name in ("capped", "capped", "capped", "other", "other")]

    rested = ("skipped", "budget")
    assert [(run.state, run.reason) for run in runs] == [
        ("succeeded", None),
        rested,
        rested,
        ("succeeded", None),
        rested,
    ]
    assert len(model.requests) == 2
    assert sorted((item.task, item.count) for item in rotina.inbox()) == [("capped", 2), ("other", 1)]


@both_agents
@pytest.mark.parametrize("reason", ["usage-limit", "login"])
def test_a_limit_or_a_lost_login_holds_the_agents_tasks_with_one_item(rotina, model, agent, reason):
    rotina.use_agent(RIGS[agent], model)
    if agent == "claude" and reason == "usage-limit":
        RIGS[agent].subscribe(rotina.user_home, model)
    resets_at = wall_clock() + 30 * HOUR
    model.script(UsageLimit(resets_at) if reason == "usage-limit" else HttpError(401))
    rotina.add("first", agent=agent, prompt="Work.")
    assert rotina.run("first").reason == reason
    requests = len(model.requests)

    rotina.add("second", agent=agent, prompt="Work.", when="every 1s", limit=2)
    eventually(lambda: sum(run.occurrences for run in rotina.history("second") if not run.is_active) == 2)

    assert {(run.state, run.reason) for run in rotina.history("second")} == {("skipped", "held")}
    assert len(model.requests) == requests <= 2
    [item] = [item for item in rotina.inbox() if item.kind == "failure"]
    [hold] = rotina.json("status")["holds"]
    if reason == "login":
        assert f"{agent} " in item.text.partition("`")[2]
    else:
        assert abs(to_instant(datetime.fromisoformat(hold["until"])) - resets_at) <= MINUTE

    model.script(QUIET)
    assert rotina.run("first").state == "succeeded"
    assert rotina.json("status")["holds"] == []
    assert item.id not in [each.id for each in rotina.inbox()]
