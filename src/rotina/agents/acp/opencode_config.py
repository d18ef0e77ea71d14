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
# By default it asks about other folders, .env files and a repeated call. The sandbox and the timeout see to those.
_INSTEAD_OF_ASKING = {"external_directory": "allow", "read": "allow", "doom_loop": "allow"}
_STRING = r'("(?:[^"\\]|\\.)*+")'


class _Agent(msgspec.Struct):
    permission: str | dict[str, Any] = {}


class _Shape(_Agent):
    agent: dict[str, _Agent] = {}
    mcp: dict[str, dict[str, Any]] = {}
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
    if added := _added_permissions(turn, theirs):
        own = given.get("permission", {})
        ours["permission"] = ({"*": own} if isinstance(own, str) else own) | added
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


def _added_permissions(turn: Turn, theirs: list[dict[str, Any]]) -> dict[str, str]:
    """The last rule wins in opencode, so Rotina adds one only where the person has none."""
    places = [place for settings in theirs for place in (settings, *settings.get("agent", {}).values())]
    rules: list[tuple[str, Any]] = []
    for place in places:
        permission = place.get("permission", {})
        rules += [("*", permission)] if isinstance(permission, str) else permission.items()
    ruled = {tool for tool, _ in rules}
    wanted = dict(_INSTEAD_OF_ASKING)
    if turn.has_deny_rules and not turn.confinement.sandboxed:
        if ruled & {"*", "bash"}:
            raise RunError(
                "setup",
                "opencode's own settings decide which commands it asks about, so --deny would not see them all. "
                "Put the denial under permission.bash in opencode.json, and leave out --deny.",
            )
        wanted |= dict.fromkeys(("bash", "edit", "webfetch"), "ask")
    added = {tool: action for tool, action in wanted.items() if not ruled & {"*", tool}}
    # A subagent's request never reaches Rotina, and the run would hang on it until its timeout.
    may_ask = any(
        action == "ask" or (isinstance(action, dict) and (tool in _INSTEAD_OF_ASKING or "ask" in action.values()))
        for tool, action in (*rules, *added.items())
    )
    return added | {"task": "deny"} if may_ask else added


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
