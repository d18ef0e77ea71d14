"""Which of a shell's variables a task keeps."""

import os
from collections.abc import Mapping

HARMLESS_NAMES = frozenset(
    """
    PATH HOME USER LOGNAME SHELL TZ LANG LANGUAGE HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy
    all_proxy no_proxy SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS
    GIT_SSL_CAINFO XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_CACHE_HOME CLAUDE_CONFIG_DIR CODEX_HOME
    GH_CONFIG_DIR OPENCODE_CONFIG OPENCODE_CONFIG_DIR GEMINI_CLI_HOME
    """.split()
)
_KEYS = ("_API_KEY", "_AUTH_TOKEN", "_OAUTH_TOKEN")


def harmless_variables(environment: Mapping[str, str]) -> dict[str, str]:
    kept = {name: environment[name] for name in environment if name in HARMLESS_NAMES or name.startswith("LC_")}
    return {"PATH": os.defpath, **{name: value for name, value in kept.items() if value.isprintable()}}


def api_keys(environment: Mapping[str, str]) -> list[str]:
    return sorted(name for name in environment if name.endswith(_KEYS))
