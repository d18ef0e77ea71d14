"""Any agent that speaks the Agent Client Protocol, held by Rotina's own sandbox."""

from rotina.agents.acp.driver import AcpDriver
from rotina.agents.acp.gemini import GeminiDriver
from rotina.agents.acp.opencode import OpencodeDriver

KNOWN: dict[str, AcpDriver] = {
    "opencode": OpencodeDriver("opencode", ["opencode", "acp"], []),
    "gemini": GeminiDriver("gemini", ["gemini", "--acp"], []),
}

__all__ = ["KNOWN", "AcpDriver"]
