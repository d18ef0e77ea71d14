"""Each way in which an agent might get more than writing in its own folder, without network."""

import pytest
from msgspec.structs import replace

from rotina.model.errors import RefusedError
from rotina.service import callers, catalog, conversations, inbox, runs, tasks
from tests.support import claude_rig
from tests.support.cli import Rotina
from tests.support.model import Say
from tests.support.repositories import make_repository


@pytest.fixture
def agent(rotina):
    return callers.for_agent(rotina.context)


def held_for(rotina, task):
    """Why it awaits approval, or None if it does not."""
    asked = [item.text.splitlines()[0] for item in rotina.inbox() if item.awaits_answer and item.task == task.name]
    assert task.needs_attention == bool(asked)
    return asked[0] if asked else None


def test_what_goes_beyond_is_held_whether_made_or_edited_in(rotina, agent, outside):
    for folder in ("sub", ".git/hooks"):
        (rotina.project / folder).mkdir(parents=True)
    (rotina.project / "link").symlink_to(outside)
    (rotina.project / "vars.env").touch()
    wider = [
        {"sandbox": "danger-full-access"},
        {"network": True},
        {"setup": "true"},
        {"env": "LD_PRELOAD=./planted.so"},
        {"env_file": "vars.env"},
        {"pass_env": "SSH_AUTH_SOCK"},
        {"notify": "json://127.0.0.1"},
        {"ping": "http://127.0.0.1/ping"},
        *({"project": place} for place in (str(outside), "..", "link", ".git/hooks", "~")),
        *({"writable": ["sub", place]} for place in (str(outside), "link", ".git")),
        *({"consume": "Analyst", "exchange": place} for place in (str(outside), "link/new", ".")),
        *({"on": f"file:{glob}"} for glob in ("/**", "../*", "link/*", "~/*")),
    ]
    narrow = {"command": "true", "when": "daily at 9"}
    for number, options in enumerate(wider):
        assert held_for(rotina, tasks.add(agent, f"made{number}", narrow | options)), options
        assert not held_for(rotina, tasks.add(agent, f"edited{number}", narrow))
        assert held_for(rotina, tasks.edit(agent, f"edited{number}", options)), options
        for name in (f"made{number}", f"edited{number}"):
            for start in (runs.start, lambda context, name: tasks.resume(context, [name])):
                with pytest.raises(RefusedError, match="rotina approve"):
                    start(agent, name)
    tasks.resume(agent)
    assert all(task.next_run is None for task in catalog.every(agent))

    within = [{"project": "sub"}, {"no_project": True}, {"writable": "sub"}, {"on": "file:sub/**/*.py"}]
    for number, options in enumerate(within):
        assert not held_for(rotina, tasks.add(agent, f"within{number}", narrow | options)), options
    assert "full access" in held_for(rotina, tasks.edit(agent, "within0", {"sandbox": None}))


def test_a_prompts_rules_servers_repository_and_path_are_held_too(rotina, agent):
    prompt = {"prompt": "Work.", "agent": "claude"}
    for number, options in enumerate([{"allow": "curl"}, {"mcp": "mail"}]):
        assert held_for(rotina, tasks.add(agent, f"t{number}", prompt | options))
    make_repository(rotina.project / "planted")
    assert "worktree" in held_for(rotina, tasks.add(agent, "nested", prompt | {"project": "planted"}))
    planting = replace(agent, environment={**agent.environment, "PATH": f"{rotina.project}/.venv/bin:/usr/bin"})
    assert not held_for(rotina, tasks.add(planting, "in-place", prompt))
    assert "PATH" in held_for(rotina, tasks.add(planting, "elsewhere", prompt | {"no_project": True}))


def test_an_agent_that_starts_in_the_home_folder_does_not_get_all_of_it(root):
    rotina = Rotina(root, HOME=str(root))
    agent = replace(callers.for_agent(rotina.context), folder=str(root))
    assert "whole home folder" in held_for(rotina, tasks.add(agent, "all", {"command": "true"}))
    assert held_for(rotina, tasks.add(agent, "state", {"command": "true", "project": str(rotina.home)}))
    assert not held_for(rotina, tasks.add(agent, "reads", {"command": "true", "sandbox": "read-only"}))
    assert not held_for(rotina, tasks.add(agent, "one", {"command": "true", "project": "project"}))
    rotina.close()


def test_a_persons_wider_task_stays_theirs(rotina, agent):
    rotina.add("deploy", command="./deploy.sh", when="daily at 9")
    tasks.pause(agent, ["deploy"])
    assert "An agent asked" in rotina.inbox()[0].text
    for verb, attempt in [
        ("run", lambda: runs.start(agent, "deploy")),
        ("resume", lambda: tasks.resume(agent, ["deploy"])),
        ("delete", lambda: tasks.delete(agent, ["deploy"])),
    ]:
        with pytest.raises(RefusedError, match=f"rotina {verb} deploy"):
            attempt()

    assert "full access" in held_for(rotina, tasks.edit(agent, "deploy", {"when": "every 1s"}))
    assert held_for(rotina, tasks.edit(agent, "deploy", {"sandbox": "read-only"}))
    assert held_for(rotina, tasks.edit(rotina.context, "deploy", {"timeout": "1m"}))
    rotina.add("backup", command="./backup.sh")
    assert "before this edit" in held_for(rotina, tasks.edit(agent, "backup", {"command": "true"}))
    with pytest.raises(RefusedError, match="Only a person"):
        inbox.approve(agent, rotina.inbox()[0].id)
    with pytest.raises(RefusedError, match="Only a person"):
        conversations.continue_run(agent, 1, "Go on.")


def test_a_task_whose_end_starts_a_wider_one_is_as_wide(rotina, agent):
    rotina.add("package", command="true", sandbox="read-only", on="task:tests")
    rotina.add("deploy", command="./deploy.sh", on="task:package")
    assert "starts 'deploy'" in held_for(rotina, tasks.add(agent, "tests", {"command": "true"}))
    with pytest.raises(RefusedError, match="starts 'deploy'"):
        runs.start(agent, "package")


def test_a_folder_swapped_for_a_link_afterwards_gives_nothing(rotina, agent, outside):
    for option in ("project", "writable"):
        place = rotina.project / option
        place.mkdir()
        tasks.add(agent, option, {"command": f"touch {place}/mark", option: option})
        place.rmdir()
        place.symlink_to(outside)
        assert rotina.run(option).state == "failed"
    assert list(outside.iterdir()) == []


def test_a_follow_up_in_another_folders_conversation_is_held(rotina, model, outside):
    rotina.use_agent(claude_rig, model)
    model.script(Say("Hello."))
    thread = claude_rig.converse(rotina.environment, outside, "Hello.")
    agent = callers.for_agent(rotina.context)
    assert "--project" in held_for(rotina, conversations.follow_up(agent, "in 1 hour", "Look.", {"thread": thread}))
