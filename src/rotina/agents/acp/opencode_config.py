"""opencode's configuration: the person's applies, less their MCP servers, and the project's does not."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from rotina.agents.acp.launch import home_of, own_folder
from rotina.agents.contract import Turn
from rotina.agents.instructions import folders_down_to
from rotina.model.errors import InvalidError, RunError, did_you_mean
from rotina.model.limits import parse_json, read_text

_FILES = ("opencode.json", "opencode.jsonc")
PROJECT_FOLDER = ".opencode"
PROJECT_FILES = (*_FILES, "tui.json", "tui.jsonc")

_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", "CONTEXT.md")
_IGNORED = "node_modules\npackage.json\npackage-lock.json\nbun.lock\n.gitignore\n"
_STRING = r'("(?:[^"\\]|\\.)*+")'


class _Shape(msgspec.Struct):
    mcp: dict[str, dict[str, Any]] = {}
    permission: str | dict[str, Any] = {}
    instructions: list[str] = []
    experimental: dict[str, Any] = {}


def variables(turn: Turn) -> dict[str, str]:
    folder = turn.confinement.folder
    try:
        given = _parse("OPENCODE_CONFIG_CONTENT", turn.environment.get("OPENCODE_CONFIG_CONTENT", ""))
        theirs = [*_user_settings(turn.environment), given]
    except InvalidError as error:
        raise RunError("setup", str(error)) from None
    servers = {name for settings in theirs for name in settings.get("mcp", ())}
    for name in turn.mcp:
        if name not in servers:
            raise RunError("setup", f"opencode has no MCP server '{name}'.{did_you_mean(name, servers)}")
    ours = {
        "mcp": {name: given.get("mcp", {}).get(name, {}) | {"enabled": name in turn.mcp} for name in servers},
        "instructions": [*given.get("instructions", ()), *_instructions(folder)],
        "experimental": given.get("experimental", {}) | {"continue_loop_on_deny": True},
        "autoupdate": False,
    }
    if not any(map(_rules_on_other_folders, theirs)):  # it would ask, where the sandbox is to decide
        ours["permission"] = given.get("permission", {}) | {"external_directory": "allow"}
    if turn.confinement.sandboxed:
        ours["snapshot"] = False  # they would go with the run's own data folder
    return {
        "OPENCODE_CONFIG_CONTENT": msgspec.json.encode(given | ours).decode(),
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
        # It also serves its tools on a loopback port, by default to anyone.
        "OPENCODE_SERVER_PASSWORD": os.urandom(16).hex(),
    }


def user_folders(environment: Mapping[str, str]) -> list[str]:
    """The person's folders of configuration, made ready to be read-only."""
    first, *others = _user_folders(environment)
    folders = [own_folder(first), *filter(os.path.isdir, others)]
    for folder in folders:
        ignore = Path(folder, ".gitignore")  # opencode does not start if it can neither find nor write it
        if not ignore.exists() and os.access(folder, os.W_OK):
            ignore.write_text(_IGNORED)
    return folders


def project_plugins(folder: str, environment: Mapping[str, str]) -> list[str]:
    """What must be hidden, since opencode loads plugins even with the project's configuration off."""
    found = []
    for level in _levels(folder):
        if level == Path(home_of(environment)).resolve():
            continue
        own = level / PROJECT_FOLDER
        found += [path for path in (own / "plugin", own / "plugins") if path.is_dir()]
        found += [path for place in (level, own) for name in _FILES if _names_plugins(path := place / name)]
    return list(map(str, found))


def _names_plugins(path: Path) -> bool:
    try:
        return path.is_file() and any(map(_parse(str(path), read_text(str(path))).get, ("plugin", "plugins")))
    except InvalidError:
        return True


def _instructions(folder: str) -> list[str]:
    """As opencode picks them: the first name that is found, at every level."""
    for name in _INSTRUCTIONS:
        if found := [str(level / name) for level in _levels(folder) if (level / name).is_file()]:
            return found
    return []


def _levels(folder: str) -> list[Path]:
    """The folder and those above it, as far as its repository goes."""
    levels = folders_down_to(folder)[::-1]
    top = next((index for index, level in enumerate(levels) if (level / ".git").exists()), len(levels))
    return levels[: top + 1]


def _user_folders(environment: Mapping[str, str]) -> list[str]:
    home = home_of(environment)
    folders = [f"{environment.get('XDG_CONFIG_HOME') or f'{home}/.config'}/opencode", f"{home}/.opencode"]
    return [*folders, *filter(None, [environment.get("OPENCODE_CONFIG_DIR")])]


def _rules_on_other_folders(settings: dict[str, Any]) -> bool:
    rules = settings.get("permission", {})
    return isinstance(rules, str) or "*" in rules or "external_directory" in rules


def _user_settings(environment: Mapping[str, str]) -> list[dict[str, Any]]:
    paths = [f"{folder}/{name}" for folder in _user_folders(environment) for name in ("config.json", *_FILES)]
    paths.append(environment.get("OPENCODE_CONFIG", ""))
    return [_parse(path, read_text(path)) for path in paths if os.path.isfile(path)]


def _parse(what: str, text: str) -> dict[str, Any]:
    """JSON with comments, trailing commas and opencode's own {env:NAME} and {file:PATH}."""
    for noise in (r"//[^\n]*|/\*.*?\*/", r",(?=\s*[}\]])"):
        text = re.sub(f"{_STRING}|{noise}", r"\1", text, flags=re.DOTALL)
    text = re.sub(rf"{_STRING}|\{{(?:env|file):[^}}]*\}}", lambda match: match[1] or "null", text)
    parsed = parse_json(what, text.strip() or "{}")
    try:
        msgspec.convert(parsed, _Shape)
    except msgspec.ValidationError as error:
        raise InvalidError(f"{what} is not a configuration for opencode: {error}. Mend it.") from None
    assert isinstance(parsed, dict)
    return parsed
