"""The folder that a run starts in, and the ones that go when it ends."""

import contextlib
import os

from rotina.execution.context import Execution
from rotina.model.errors import RunError


def enter_folder(execution: Execution) -> None:
    """The project, or a new empty folder. There is no fallback for a project that has gone."""
    options = execution.options
    if options.project:
        folder = execution.path_here(options.project)
        if not os.path.isdir(folder):
            raise RunError(
                "setup",
                f"The project folder {folder} has gone. Put it back, or point the task elsewhere with "
                f"`rotina edit {execution.task.name} --project DIR`.",
            )
    else:
        folder = _own_folder(execution)
        ensure_folder(folder)
    execution.folder = execution.outcome.folder = folder


def ensure_folder(path: str) -> None:
    if not os.path.isdir(path):  # one system call, where `makedirs` alone takes three
        os.makedirs(path, 0o700, exist_ok=True)


def leave_folders(execution: Execution) -> None:
    if execution.has_scratch:
        from rotina.worktrees.files import delete

        delete(execution.home.scratch(execution.run.id))
        delete(execution.temporary_path)
        _release_repository(execution)
    if execution.options.no_project and not execution.options.leave_children:
        with contextlib.suppress(OSError):  # it stays if the run left something in it
            os.rmdir(_own_folder(execution))


def reserve_repository(execution: Execution) -> list[str]:
    """Where a project has no `.git`, an empty one stands in for the run, to be made read-only.

    Otherwise the run could make a repository there, whose settings the next git outside the sandbox would obey.
    """
    if execution.permissions.sandbox != "workspace-write" or not (place := _repository_place(execution)):
        return []
    with contextlib.suppress(OSError):  # it is there already, or the run could not make it either
        os.mkdir(place)
    return [place]


def _release_repository(execution: Execution) -> None:
    """The stand-in goes, with the empty mount points that an agent's own sandbox left in it."""
    from rotina.worktrees.files import delete, is_folder, walk

    place = _repository_place(execution)
    if not place or not is_folder(place) or os.path.exists(f"{place}/HEAD"):
        return
    from rotina.sandbox.layout import mount_points

    with contextlib.suppress(FileNotFoundError):  # a run beside this one was quicker
        is_bare = all(entry.is_dir(follow_symlinks=False) or not entry.stat().st_size for entry in walk(place))
        if is_bare and place not in mount_points():
            delete(place)


def _repository_place(execution: Execution) -> str | None:
    project = execution.options.project
    return f"{execution.path_here(project)}/.git" if project and not execution.definition.in_worktree else None


def _own_folder(execution: Execution) -> str:
    return execution.task.folder or execution.home.run_folder(execution.run.id)
