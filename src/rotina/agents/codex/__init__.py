"""Drives Codex through `codex app-server`."""

from rotina.agents.codex.driver import CodexDriver

__all__ = ["CodexDriver"]
