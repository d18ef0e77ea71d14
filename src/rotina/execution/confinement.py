"""Lays a run's permissions on the real folders of this machine."""

import os
import sys
from collections.abc import Sequence

from msgspec.structs import replace

import rotina
from rotina.execution.context import Execution
from rotina.execution.folders import reserve_repository
from rotina.home import Home
from rotina.ledger import tasks
from rotina.model.permissions import Confinement, is_within
from rotina.worktrees import protected_paths


def confine(
    execution: Execution,
    *,
    writable: Sequence[str] = (),
    read_only: Sequence[str] = (),
    network: bool = False,
) -> Confinement:
    """The limits for one program of the run, with what it alone may also have."""
    permissions, home = execution.permissions, execution.home
    scratch = execution.scratch()
    extra = [*map(execution.path_here, permissions.writable), *execution.writable, *writable]
    open_folders = extra if permissions.sandbox == "read-only" else [execution.folder, *extra]
    confinement = Confinement(
        sandbox=permissions.sandbox,
        network=permissions.network or network,
        folder=execution.folder,
        temporary=execution.temporary_path,
        project=execution.options.project and execution.path_here(execution.options.project),
        writable=tuple(dict.fromkeys(extra)),
        read_only=tuple(dict.fromkeys([scratch, *execution.read_only, *read_only])),
        hidden=tuple(dict.fromkeys([home.state, home.config, *_env_files(execution)])),
    )
    if not confinement.sandboxed:
        return confinement
    execution.supervisor.distrusted = list({*execution.supervisor.distrusted, *open_folders})
    # Only what the run could otherwise write: naming a hidden path as read-only would uncover it.
    guarded = [
        path
        for path in (*_repositories(open_folders, home), *reserve_repository(execution), *_own_code())
        if confinement.access_to(path) == "write" and path not in open_folders
    ]
    return replace(confinement, read_only=tuple(dict.fromkeys([*confinement.read_only, *guarded])))


def _repositories(folders: Sequence[str], home: Home) -> list[str]:
    """Hooks and settings planted in the person's repositories would be run by their own git."""
    return [path for folder in folders if not is_within(folder, home.state) for path in protected_paths(folder)]


def _env_files(execution: Execution) -> list[str]:
    """One that is missing counts too while its task lives, or a run could write it for that task."""
    found = [(os.path.realpath(os.path.expanduser(path)), lives) for path, lives in tasks.env_files(execution.db)]
    return [path for path, lives in found if os.path.isfile(path) or (lives and os.path.isdir(os.path.dirname(path)))]


def _own_code() -> set[str]:
    """Rotina runs outside the sandbox, so a run must not be able to change it."""
    return {os.path.realpath(path) for path in (sys.prefix, sys.base_prefix, *rotina.__path__)}
