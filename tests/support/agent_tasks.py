"""What tests of prompts through the command line share."""

import pytest

from tests.support import claude_rig, codex_rig
from tests.support.model import Answer

RIGS = {"claude": claude_rig, "codex": codex_rig}
QUIET = Answer({"verdict": "nothing", "summary": "All well.", "next_step": None, "follow_up": None, "handoff": None})

both_agents = pytest.mark.parametrize("agent", RIGS)


def add_prompt(rotina, name, agent, *options):
    rotina("add", name, "--agent", agent, "--prompt", "Do the scripted work.", *options)
