"""Keeps what a run can write away from the agent's own program, which runs outside the sandbox."""

import os
import shutil
from collections.abc import Mapping
from pathlib import PurePath

from msgspec.structs import replace

from rotina.model.permissions import Confinement, is_within

# Each of these makes a loader, a shell or an interpreter run code from a place of its choice.
_LOADERS = (
    "LD_",
    "DYLD_",
    "GCONV_PATH",
    "BASH_ENV",
    "ZDOTDIR",
    "NODE_OPTIONS",
    "NODE_PATH",
    "BUN_",
    "PYTHONPATH",
)


def beyond_reach(environment: Mapping[str, str], confinement: Confinement) -> dict[str, str]:
    """The environment without what leads into the project: `.venv/bin` on the PATH, a preloaded library.

    Commands inside the sandbox are to get back whatever differs.
    """
    if not confinement.sandboxed:
        return dict(environment)
    folders = [folder for folder in os.get_exec_path(environment) if not _in_reach(folder, confinement)]
    kept = {name: value for name, value in environment.items() if not name.startswith(_LOADERS)}
    return kept | {"PATH": os.pathsep.join(folders) or os.defpath}


def guarding_program(name: str, environment: Mapping[str, str], confinement: Confinement) -> Confinement:
    """The confinement, narrowed so that the run cannot replace the agent's program.

    It matters where the project holds the program, as a home folder holds `~/.local/bin`.
    """
    guarded = []
    found = shutil.which(name, path=beyond_reach(environment, confinement)["PATH"])
    if found is None:
        folders = [path for path in os.get_exec_path(environment) if os.path.isabs(path) and os.path.isdir(path)]
        found = shutil.which(name, path=os.pathsep.join(folders))
        guarded += folders
    if found:
        guarded.append(os.path.dirname(os.path.realpath(found)))
    exposed = [os.path.realpath(folder) for folder in guarded if _in_reach(folder, confinement)]
    return replace(confinement, read_only=(*confinement.read_only, *exposed))


def _in_reach(folder: str, confinement: Confinement) -> bool:
    if not os.path.isabs(folder):
        return True
    if os.path.normpath(folder) in confinement.read_only:
        return False
    # A link on the way can be swapped, and another task may write in a project that this one only reads.
    places = {os.path.realpath(place) for place in (PurePath(folder), *PurePath(folder).parents)}
    projects = confinement.folder, confinement.project or confinement.folder
    return any(
        confinement.access_to(place) == "write" or is_within(place, each) for place in places for each in projects
    )
