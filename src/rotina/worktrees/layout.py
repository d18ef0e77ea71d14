"""Where a checkout keeps its git data, found by reading files alone."""

import os
import re

_SETTING = r'(?im)^\s*(?:\[[^\]\n]*\]\s*)?(path|hookspath)\s*=\s*(?:"([^"\n]*)"|([^#;\n]*))'


def is_repository(folder: str) -> bool:
    """Whether the folder is in a git checkout, at its top or below it."""
    return find_top(folder) is not None


def protected_paths(folder: str) -> tuple[str, ...]:
    """The existing paths from which git takes commands to run for this checkout.

    The git directory is protected whole. Guarding only `config` and `hooks` would not hold: a new
    `commondir` file beside them makes git read both from anywhere.
    """
    top = find_top(folder)
    if top is None:
        return ()
    own = _git_directory(top)
    common = os.path.join(own, _read(os.path.join(own, "commondir")).strip())
    paths = {os.path.join(top, ".git"), own, common}
    configs = [os.path.join(common, "config"), os.path.join(own, "config.worktree")]
    for config in configs:  # grows as includes are found
        for key, value in _settings(config):
            origin = top if key == "hookspath" else os.path.dirname(config)
            path = os.path.realpath(os.path.join(origin, os.path.expanduser(value)))
            if key == "path" and path not in paths:
                configs.append(path)
            paths.add(path)
    submodules = _settings(os.path.join(top, ".gitmodules"))
    paths.update(os.path.join(top, path, ".git") for _, path in submodules)
    return tuple(sorted({os.path.realpath(path) for path in paths if os.path.exists(path)}))


def find_top(folder: str) -> str | None:
    """The top of the innermost checkout that holds the folder."""
    top = os.path.realpath(folder)
    while not os.path.isfile(os.path.join(_git_directory(top), "HEAD")):
        if top == "/":
            return None
        top = os.path.dirname(top)
    return top


def _git_directory(top: str) -> str:
    entry = os.path.join(top, ".git")
    pointer = _read(entry)
    return os.path.join(top, pointer[7:].strip()) if pointer.startswith("gitdir:") else entry


def _settings(config: str) -> list[tuple[str, str]]:
    found = re.findall(_SETTING, _read(config))
    return [(key.lower(), value) for key, quoted, bare in found if (value := quoted or bare.strip())]


def _read(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read().replace("\0", "")
