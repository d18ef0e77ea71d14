"""Which agent a prompt goes to, and which of its conversations."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from rotina.agents.registry import driver_for, installed_agents
from rotina.config import Config, load_config
from rotina.ledger.tasks import StoredTask
from rotina.model.errors import InvalidError, NotFoundError
from rotina.model.options import Options
from rotina.service.context import Context
from rotina.service.scheduler import polling

THREAD_VARIABLES = {"claude": "CLAUDE_CODE_SESSION_ID", "codex": "CODEX_THREAD_ID"}

_SECONDS_TO_BE_SAVED = 3  # an agent saves a new conversation a little after it has begun


def with_agent(
    context: Context,
    options: Options,
    changes: Mapping[str, Any],
    environment: Mapping[str, str],
    previous: StoredTask | None,
) -> Options:
    """Name the agent for good, so that installing another later changes nothing."""
    config, patience = load_config(context.home), 0
    if options.agent and options.agent not in config.agents:
        options = replace(options, agent=options.agent.lower())
    if options.thread and options.thread.lower() in ("new", "current"):
        options = replace(options, thread=options.thread.lower())
    if options.thread == "current":
        options, patience = _in_current_conversation(context, options), _SECONDS_TO_BE_SAVED
    if options.thread not in (None, "new"):
        before = previous.definition.options if previous else Options()
        if (options.thread, options.agent) != (before.thread, before.agent):
            return _in_conversation(options, changes, config, environment, patience)
        if (options.project, options.no_project) != (before.project, before.no_project):
            raise InvalidError("A conversation is woken in its own folder. Change --thread along with the project.")
    if options.agent:
        return options
    caller = next(iter(_current_conversations(context)), None) if context.by_agent else None
    return replace(options, agent=caller or _only_agent(config, environment))


def _only_agent(config: Config, environment: Mapping[str, str]) -> str:
    installed = installed_agents(config, environment)
    if not installed:
        raise InvalidError("No agent is on your PATH. Install Claude Code or Codex, or name one with --agent.")
    if len(installed) > 1:
        raise InvalidError(f"Several agents are installed ({', '.join(installed)}). Choose one with --agent.")
    return installed[0]


def _current_conversations(context: Context) -> dict[str, str]:
    """By agent. One that was started from another's shell has both variables."""
    return {agent: thread for agent, name in THREAD_VARIABLES.items() if (thread := context.environment.get(name))}


def _in_current_conversation(context: Context, options: Options) -> Options:
    current = _current_conversations(context)
    found = {agent: thread for agent, thread in current.items() if options.agent in (None, agent)}
    if current and not found:
        raise InvalidError(f"The current conversation is not {options.agent}'s. Leave out --agent.")
    if not found:
        raise InvalidError(
            "There is no current conversation: this was not called from inside Claude Code or Codex. "
            "Name one with --thread ID."
        )
    if len(found) > 1:
        raise InvalidError("This was called from inside both Claude Code and Codex. Choose one with --agent.")
    agent, thread = found.popitem()
    return replace(options, agent=agent, thread=thread)


def _in_conversation(
    options: Options, changes: Mapping[str, Any], config: Config, environment: Mapping[str, str], patience: float
) -> Options:
    from rotina.processes.supervisor import supervised

    if options.runs_on:
        raise InvalidError(
            "A conversation stays on the machine that has it. Leave out --runs-on, and add the task there."
        )
    installed = [agent for agent in installed_agents(config, environment) if agent in THREAD_VARIABLES]
    for agent in [options.agent] if options.agent else installed:
        with supervised(f"Asking {agent} for the conversation", 30) as supervisor:
            driver, thread = driver_for(agent, config), options.thread or ""
            looks = (driver.find_conversation(thread, environment, supervisor) for _ in polling(patience))
            found = next(filter(None, looks), None)
        if found is None:
            continue
        folder = os.path.realpath(found.folder)
        if changes.get("no_project") or (changes.get("project") and options.project != folder):
            raise InvalidError(f"Conversation {found.id} is woken in its own folder, {folder}. Leave out the project.")
        return replace(options, agent=agent, thread=found.id, project=folder, no_project=False)
    whose = options.agent or " or ".join(installed) or "any installed agent"
    raise NotFoundError(f"There is no conversation '{options.thread}' in {whose}. Check the id, or use --thread new.")
