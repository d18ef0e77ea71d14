"""Which driver speaks to which agent."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from rotina.config import Config
from rotina.model.errors import InvalidError, did_you_mean
from rotina.model.permissions import Permissions

if TYPE_CHECKING:
    from rotina.agents.acp import AcpDriver
    from rotina.agents.contract import Driver

BUILT_IN = ("claude", "codex", "opencode", "gemini")
# Known here, so that saving a task need not load a driver.
_NATIVE_REPORTS_COST = {"claude": True, "codex": False}


def agent_names(config: Config) -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *config.agents]))


def driver_for(name: str, config: Config) -> "Driver":
    if name == "claude" and name not in config.agents:
        from rotina.agents.claude import ClaudeDriver

        return ClaudeDriver()
    if name == "codex" and name not in config.agents:
        from rotina.agents.codex import CodexDriver

        return CodexDriver()
    return _acp_driver(name, config)


def _acp_driver(name: str, config: Config) -> "AcpDriver":
    from rotina.agents.acp import KNOWN, AcpDriver

    if name in config.agents:
        return AcpDriver(name, config.agents[name].command, config.agents[name].state)
    if name in KNOWN:
        return KNOWN[name]
    known = agent_names(config)
    raise InvalidError(
        f"There is no agent '{name}'.{did_you_mean(name, known)} Use one of {', '.join(known)}, "
        "or name an Agent Client Protocol agent under [agents] in config.toml."
    )


def check_can_hold(name: str, config: Config, permissions: Permissions) -> None:
    """Refuse, by name, an agent that cannot be held to these permissions. The two native ones can to all."""
    if name in config.agents or name not in _NATIVE_REPORTS_COST:
        _acp_driver(name, config).check(permissions)


def reports_cost(name: str, config: Config) -> bool:
    if name in config.agents or name not in _NATIVE_REPORTS_COST:
        return _acp_driver(name, config).reports_cost
    return _NATIVE_REPORTS_COST[name]


def is_installed(name: str, config: Config, environment: Mapping[str, str]) -> bool:
    program = os.path.expanduser(config.agents[name].command[0]) if name in config.agents else name
    folders = environment.get("PATH", os.defpath).split(os.pathsep)
    return any(os.access(os.path.join(folder, program), os.X_OK) for folder in folders if os.path.isabs(folder))


def installed_agents(config: Config, environment: Mapping[str, str]) -> list[str]:
    return [name for name in agent_names(config) if is_installed(name, config, environment)]
