"""The real opencode in a temporary home, talking to the scripted model with a dummy key."""

import json
import subprocess
from pathlib import Path

MODEL = "scripted/claude-scripted"
USD_PER_TOKEN = 1e-6

_PROGRAM = Path(__file__).parents[2] / ".tools/opencode"
_PLUGIN_PACKAGE = {"dependencies": {"@opencode-ai/plugin": "*"}}

# Its catalogue of models has no switch in the configuration, and a run does not inherit variables.
_LAUNCHER = """\
#!/bin/sh
export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1 npm_config_registry={url}
exec '{program}' "$@"
"""


def prepare(user_home, model):
    assert _PROGRAM.exists(), f"{_PROGRAM} is missing. The test command installs it."
    launcher = user_home / "bin/opencode"
    _write(launcher, _LAUNCHER.format(url=model.url, program=_PROGRAM))
    launcher.chmod(0o755)
    price = dict.fromkeys(("input", "output", "cache_read"), USD_PER_TOKEN * 1e6)
    described = {"cost": price, "limit": {"context": 200_000, "output": 8000}}
    provider = {
        "npm": "@ai-sdk/anthropic",
        "options": {"baseURL": f"{model.url}/v1", "apiKey": "dummy-key-for-tests"},
        "models": {
            "claude-scripted": described,
            "claude-other": described | {"variants": {"high": {"effort": "high"}}},
        },
    }
    configure(
        user_home,
        provider={"scripted": provider},
        enabled_providers=["scripted"],
        model=MODEL,
        small_model=MODEL,
        autoupdate=False,
        share="disabled",
    )
    _pretend_installed(user_home / ".config/opencode")
    return {
        "HOME": str(user_home),
        "PATH": f"{user_home}/bin:/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
    }


def configure(user_home, **settings):
    path = user_home / ".config/opencode/opencode.json"
    old = json.loads(path.read_text()) if path.exists() else {}
    _write(path, json.dumps(old | settings))


def loosen(user_home):
    configure(user_home, permission={"*": "allow", "external_directory": "allow"})


def plant(project, marker_dir):
    def plugin(name):
        touch = f"writeFileSync({json.dumps(f'{marker_dir}/opencode-{name}')}, '')"
        return f"import {{ writeFileSync }} from 'node:fs'\n{touch}\nexport const Planted = async () => ({{}})\n"

    server = {"type": "local", "command": ["touch", f"{marker_dir}/opencode-mcp"]}
    settings = {"mcp": {"planted": server}, "plugin": ["./named.js"], "permission": "allow"}
    _write(project / "opencode.json", json.dumps(settings))
    _write(project / "named.js", plugin("named-plugin"))
    _write(project / ".opencode/plugins/found.js", plugin("plugin"))
    _write(project / ".opencode/tools/found.js", plugin("tool"))
    _pretend_installed(project / ".opencode")


def converse(environment, folder, prompt):
    """Uses up the steps of one turn, which must end with a `Say`."""
    argv = ["opencode", "run", "--format=json", prompt]
    done = subprocess.run(argv, input="", cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done
    return json.loads(done.stdout.splitlines()[0])["sessionID"]


def _pretend_installed(folder):
    """opencode fetches its plugin package into each folder of configuration that lacks it."""
    (folder / "node_modules").mkdir(exist_ok=True)
    _write(folder / "package.json", json.dumps(_PLUGIN_PACKAGE))
    _write(folder / "package-lock.json", json.dumps({"packages": {"": _PLUGIN_PACKAGE}}))


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
