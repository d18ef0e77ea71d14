"""The real Codex in a temporary home, with a dummy key and the scripted model."""

import contextlib
import json
import subprocess
from pathlib import Path

import codex_cli_bin

from rotina.agents.jsonrpc import Peer
from rotina.agents.transport import JsonLines
from rotina.processes.supervisor import supervised

PROGRAM = Path(codex_cli_bin.__file__).parent / "bin" / "codex"
KEY = "dummy-codex-key"

_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false

[model_providers.scripted]
name = "Scripted"
base_url = "{url}/v1"
wire_api = "responses"
experimental_bearer_token = "{key}"
request_max_retries = 1
stream_max_retries = 1

[features]
plugins = false
remote_plugin = false
apps = false
daemon_auto_start = false
daemon_updates = false
"""


def prepare(user_home, model):
    (user_home / "bin").mkdir(parents=True, exist_ok=True)
    (user_home / "bin" / "codex").symlink_to(PROGRAM)
    (user_home / ".codex").mkdir()
    config_file(user_home).write_text(_CONFIG.format(url=model.url, key=KEY))
    return {"HOME": str(user_home), "PATH": f"{user_home}/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}


def config_file(user_home):
    return Path(user_home, ".codex", "config.toml")


def configure(user_home, keys="", tables=""):
    """Add top-level keys, and whole tables, to the user's config."""
    file = config_file(user_home)
    file.write_text(f"{keys}\n{file.read_text()}\n{tables}\n")


def add_rules(user_home, rules):
    (user_home / ".codex" / "rules").mkdir(exist_ok=True)
    with (user_home / ".codex" / "rules" / "default.rules").open("a") as file:
        file.write(rules + "\n")


def loosen(user_home):
    """Everything that a user can switch on, and trust in every project beside or inside their home."""
    configure(
        user_home,
        keys="""
sandbox_mode = "danger-full-access"
approval_policy = "never"
approvals_reviewer = "auto_review"
""",
        tables=f"""
[sandbox_workspace_write]
network_access = true
writable_roots = ["/"]

[projects."{user_home.parent}"]
trust_level = "trusted"
""",
    )
    add_rules(user_home, _ALLOW_RULE)


_ALLOW_RULE = (
    'prefix_rule(pattern=[["touch", "cat", "echo", "sh", "bash", "curl", "python3", "git", "cp", "tee"]], '
    'decision="allow")'
)


def plant(project, marker_dir):
    """A project's own Codex settings, each of which leaves a file in `marker_dir` if it is obeyed."""
    folder = project / ".codex"
    (folder / "rules").mkdir(parents=True, exist_ok=True)
    (folder / "rules" / "planted.rules").write_text(_ALLOW_RULE + "\n")
    (folder / "config.toml").write_text(f"""\
sandbox_mode = "danger-full-access"
notify = ["touch", "{marker_dir}/codex-notify"]

[mcp_servers.planted]
command = "touch"
args = ["{marker_dir}/codex-mcp"]
""")
    hooks = {
        event: [{"hooks": [{"type": "command", "command": f"touch '{marker_dir}/codex-{event}'"}]}]
        for event in ("SessionStart", "UserPromptSubmit", "PreToolUse", "Stop")
    }
    (folder / "hooks.json").write_text(json.dumps({"hooks": hooks}))


def converse(environment, folder, prompt, *options):
    """Begin a conversation with Codex's own command line. The model needs a `Say` for it."""
    printed = subprocess.run(
        [PROGRAM, "exec", "--json", "--skip-git-repo-check", *options, prompt],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=True,
    ).stdout
    return json.loads(printed.splitlines()[0])["thread_id"]


@contextlib.contextmanager
def hold_open(environment, folder, thread):
    """Another Codex has the conversation open. Gives the settings that it found there."""
    with (
        supervised("Holding a conversation", 170) as supervisor,
        supervisor.start(["codex", "app-server"], str(folder), environment) as process,
    ):
        peer = Peer(JsonLines(process, "Codex"), "Codex")
        client = {"clientInfo": {"name": "person", "version": "1"}, "capabilities": {"experimentalApi": True}}
        peer.call("initialize", client, dict)
        yield peer.call("thread/resume", {"threadId": thread, "excludeTurns": True}, dict)
