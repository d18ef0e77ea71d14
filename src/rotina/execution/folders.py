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
        try:
            os.mkdir(folder, 0o700)
        except (FileExistsError, FileNotFoundError):
            os.makedirs(folder, 0o700, exist_ok=True)
    execution.folder = execution.outcome.folder = folder


def leave_folders(execution: Execution) -> None:
    if execution.has_scratch:
        from rotina.worktrees.files import delete

        delete(execution.home.scratch(execution.run.id))
        delete(execution.temporary_path)
    if execution.options.no_project and not execution.options.leave_children:
        with contextlib.suppress(OSError):  # it stays if the run left something in it
            os.rmdir(_own_folder(execution))


def _own_folder(execution: Execution) -> str:
    return execution.task.folder or execution.home.run_folder(execution.run.id)
