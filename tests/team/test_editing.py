"""A task's folders, environment and ceiling are those of the machine that runs it, whoever edits it."""

from pathlib import Path

import pytest

from rotina.ledger import tasks as stored
from rotina.model.errors import RefusedError
from rotina.service import conversations, runs, tasks


def definition(world, name):
    return stored.named(world.db, name).definition


def test_another_machines_task_is_edited_from_here_but_for_what_only_it_can_see(crew):
    owner, other = crew.join("owner"), crew.join("other")
    owner.add("t", command="true", sandbox="danger-full-access")
    Path(other.context.home.config, "requirements.toml").write_text('allowed_sandbox_modes = ["read-only"]')
    edited = other.edit("t", when="in 5 seconds", project=owner.project)
    assert (edited.author.endswith("@other"), edited.place) == (True, f"{owner.project}, on owner")
    with pytest.raises(RefusedError, match="runs on owner, so change --project there"):
        other.edit("t", project=other.project)
    with pytest.raises(RefusedError, match="change its environment there"):
        tasks.edit(other.context, "t", {}, refresh_environment=True)
    crew.live("5s", other, owner)
    assert (owner.at_work, other.at_work) == (["t"], [])


def test_a_task_taken_off_its_pool_comes_to_the_editors_machine(crew):
    first, second = crew.join("first"), crew.join("second")
    first.add("t", runs_on="pool", project=f"{second.project}/.")
    second.context.environment["PATH"] = "/second/bin"
    assert second.edit("t", runs_on=None).place == f"{second.project}, on second"
    assert definition(second, "t").environment["PATH"] == "/second/bin"


def test_a_reply_goes_to_the_worker_that_has_the_conversation_and_resolves_there(crew):
    laptop, one, two = crew.join("laptop"), crew.join("one", "pool"), crew.join("two", "pool")
    laptop.add("t", prompt="Look.", runs_on="pool", project="~/app")
    run = runs.start(laptop.context, "t")
    two.tick()
    two.finish(thread="c1", agent_answered=True)
    reply = conversations.continue_run(laptop.context, run.id, "Go on.")
    crew.live("5s", laptop, one, two)
    assert [world.at_work for world in (laptop, one, two)] == [[], [], [reply.task]]
    assert definition(laptop, reply.task).options.runs_on == "pool"
