"""The Linux sandbox: namespaces and mounts through bubblewrap."""

import os
from collections.abc import Iterator, Mapping, Sequence

from rotina.model.errors import RunError
from rotina.model.permissions import is_within
from rotina.sandbox import seccomp
from rotina.sandbox.layout import Layout

NAME = "bubblewrap"

# Any other folder on a PATH may be some run's to write: .venv/bin, node_modules/.bin, ~/bin.
_SYSTEM_FOLDERS = ("/usr/bin", "/bin", "/usr/local/bin", "/run/current-system/sw/bin")
_ISOLATION = "--die-with-parent --new-session --unshare-pid --unshare-ipc --unshare-uts --cap-drop ALL"
# bubblewrap takes its filter from a descriptor, and a run is started with only the standard three.
_WITH_FILTER = 'exec "$@" 9<"$0"'

_FIXES = """\
  Debian:        sudo apt install bubblewrap
                 If it is still forbidden: sudo sysctl kernel.unprivileged_userns_clone=1
  Ubuntu 24.04:  sudo apt install bubblewrap
                 echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' |
                   sudo tee /etc/apparmor.d/bwrap
                 sudo apparmor_parser -r /etc/apparmor.d/bwrap
                 Disable the profile bwrap-userns-restrict if you have it.
  Fedora:        sudo dnf install bubblewrap
                 If it is still forbidden: sudo sysctl user.max_user_namespaces=15000
A container must be allowed to create user namespaces. To do without a sandbox, give the task \
--sandbox danger-full-access."""


def find(environment: Mapping[str, str]) -> str:
    installed = {os.path.realpath(f"{folder}/bwrap") for folder in _SYSTEM_FOLDERS}
    for folder in os.get_exec_path(environment):
        program = os.path.realpath(f"{folder}/bwrap")
        if program in installed and os.path.isfile(program):
            return program
    raise RunError(
        "setup",
        "The sandbox needs bubblewrap, and no system folder on the task's PATH (such as /usr/bin) "
        f"holds bwrap. To fix it:\n{_FIXES}",
    )


def forbidden(cause: str) -> RunError:
    return RunError("setup", f"bubblewrap cannot make a sandbox here ({cause}). To fix it:\n{_FIXES}")


def confine(program: str, layout: Layout, command: Sequence[str], variables: Mapping[str, str]) -> list[str]:
    argv = ["/bin/sh", "-c", _WITH_FILTER, seccomp.filter_file(), program, "--seccomp", "9", *_ISOLATION.split()]
    if not layout.network:
        argv.append("--unshare-net")
    mounts = sorted(_mounts(layout), key=lambda mount: mount[-1])
    for mount in mounts:
        argv += mount
    for *options, path in mounts:
        if "--tmpfs" in options:  # sealed last, once the mount points inside it have been made
            argv += ["--remount-ro", path]
    for name, value in variables.items():
        argv += ["--setenv", name, value]
    return [*argv, "--chdir", layout.folder, "--", *command]


def _mounts(layout: Layout) -> Iterator[tuple[str, ...]]:
    yield "--ro-bind", "/", "/"
    yield "--dev", "/dev"
    yield "--proc", "/proc"
    for folder in layout.ways_through("write"):
        # A mount point cannot be renamed.
        yield ("--bind", folder, folder) if os.path.exists(folder) else ("--tmpfs", folder)
    reachable = [path for path, access in layout.layers.items() if access != "none"]
    for path, access in layout.layers.items():
        around = layout.around(path)
        if access == "write":
            yield "--bind", path, path
        elif access == "read":
            yield "--ro-bind-try", path, path
        elif around == "none":
            continue
        elif os.path.isdir(path):
            # Closed rather than empty, or git would take the files in it for deleted.
            is_on_the_way = any(is_within(other, path) for other in reachable)
            yield "--perms", "0555" if is_on_the_way else "0000", "--tmpfs", path
        elif os.path.exists(path):
            yield "--ro-bind", os.devnull, path
        elif around == "write":
            yield "--tmpfs", path  # leaves an empty folder behind, but the run cannot plant the file
