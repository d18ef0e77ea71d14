"""Claude Code, through its stream-json control protocol."""

from rotina.agents.claude.driver import ClaudeDriver

__all__ = ["ClaudeDriver"]
