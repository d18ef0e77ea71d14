"""Which driver speaks to which agent."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rotina.config import Config
from rotina.model.errors import InvalidError, did_you_mean

if TYPE_CHECKING:
    from rotina.agents.contract import Driver

BUILT_IN = ("claude", "codex", "opencode", "gemini")


def agent_names(config: Config) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *config.agents]))


def driver_for(name: str, config: Config) -> "Driver":
    if name in config.agents:
        from rotina.agents.acp import AcpDriver

        return AcpDriver(name, config.agents[name].command, config.agents[name].state)
    if name == "claude":
        from rotina.agents.claude import ClaudeDriver

        return ClaudeDriver()
    if name == "codex":
        from rotina.agents.codex import CodexDriver

        return CodexDriver()
    if name in BUILT_IN:
        from rotina.agents.acp import KNOWN

        return KNOWN[name]
    known = agent_names(config)
    raise InvalidError(
        f"There is no agent '{name}'.{did_you_mean(name, known)} Use one of {', '.join(known)}, "
        "or name an Agent Client Protocol agent under [agents] in config.toml."
    )


def is_installed(name: str, config: Config, environment: Mapping[str, str]) -> bool:
    program = os.path.expanduser(config.agents[name].command[0]) if name in config.agents else name
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    return any(os.access(os.path.join(folder, program), os.X_OK) for folder in folders if os.path.isabs(folder))


def installed_agents(config: Config, environment: Mapping[str, str]) -> list[str]:
    return [name for name in agent_names(config) if is_installed(name, config, environment)]
