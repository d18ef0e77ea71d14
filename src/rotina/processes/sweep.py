"""The last resort, for when a keeper itself was killed: find a run's processes by their environment."""

import contextlib

MARK_VARIABLE = "ROTINA_RUN_MARK"


def sweep(marks: set[str]) -> set[str]:
    """Kill every process that carries one of `marks`, with its descendants. Returns the marks found."""
    import psutil

    found = set()
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            mark = process.environ().get(MARK_VARIABLE)
            if mark not in marks:
                continue
            found.add(mark)
            for member in (process, *process.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    member.kill()
    return found
