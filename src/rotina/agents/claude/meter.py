"""What this turn has spent. Claude Code's own totals include the conversation's earlier turns."""

import re

from rotina.agents.claude.wire import ModelUsage, Tokens
from rotina.model.transcript import Usage


class Meter:
    def __init__(self) -> None:
        self._replies: dict[str, Usage] = {}
        self._cost_before: float | None = None
        self._cost: float | None = None

    def total(self) -> Usage:
        return sum(self._replies.values(), Usage(cost_usd=self._cost))

    def count(self, reply: str, tokens: Tokens) -> None:
        """A reply is reported in parts, each with the figures known so far."""
        known = self._replies.get(reply, Usage())
        inputs = (tokens.input_tokens, tokens.cache_read_input_tokens, tokens.cache_creation_input_tokens)
        self._replies[reply] = Usage(
            max(known.input_tokens, sum(filter(None, inputs))),
            max(known.output_tokens, tokens.output_tokens or 0),
        )

    def read_cost(self, report: str) -> None:
        """From the text that `/cost` shows. The first report is asked for before the turn."""
        if not (found := re.search(r"cost: +\$(\d+(\.\d+)?)", report)):
            return
        if self._cost_before is None:
            self._cost_before = float(found[1])
        else:
            self._cost = max(float(found[1]) - self._cost_before, 0) or None

    def settle(self, by_model: dict[str, ModelUsage]) -> None:
        """The exact figures, which come with the result."""
        self._cost = sum(used.cost_usd for used in by_model.values())
        self._replies = {
            model: Usage(
                used.input_tokens + used.cache_read_input_tokens + used.cache_creation_input_tokens,
                used.output_tokens,
            )
            for model, used in by_model.items()
        }
