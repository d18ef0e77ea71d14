"""A system-call filter that keeps a run from opening Unix sockets.

A read-only mount does not stop a connection to one, and Docker, D-Bus, tmux and their kin run anything
for whoever connects. Their sockets may lie anywhere, appear at any time or have no path at all, so
covering folders is not enough. Socket pairs, which programs use to talk to their children, still work.
"""

import errno
import functools
import os
import struct

from rotina.model.errors import RunError

# By machine: the kernel's AUDIT_ARCH value and the number of socket(2).
_MACHINES = {
    "x86_64": (0xC000003E, 41),
    "aarch64": (0xC00000B7, 198),
    "riscv64": (0xC00000F3, 198),
    "armv7l": (0x40000028, 281),
}
_IO_URING_SETUP = 425  # a ring opens sockets without passing through the filter
_FIRST_X32_CALL = 0x40000000
_AF_UNIX, _AF_VSOCK = 1, 40  # the second reaches a virtual machine's host from any network namespace

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_CALL, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16  # offsets in struct seccomp_data
_ALLOW, _FAIL_WITH, _KILL = 0x7FFF0000, 0x00050000, 0x80000000


@functools.cache
def filter_file() -> str:
    """A path to the filter that lasts as long as this process, and that no sandbox can see."""
    import tempfile

    with tempfile.TemporaryFile() as file:
        file.write(_program(os.uname().machine))
        return f"/proc/{os.getpid()}/fd/{os.dup(file.fileno())}"


def _program(machine: str) -> bytes:
    if machine not in _MACHINES:
        raise RunError(
            "setup",
            f"The sandbox works on {', '.join(_MACHINES)}, not on {machine}. "
            "To do without it, give the task --sandbox danger-full-access.",
        )
    architecture, socket_call = _MACHINES[machine]
    return b"".join(
        [
            _instruction(_LOAD, _ARCHITECTURE),
            _return_unless(architecture, _KILL),  # another architecture's calls have other numbers
            _instruction(_LOAD, _CALL),
            _return_if(_IF_AT_LEAST, _FIRST_X32_CALL, _FAIL_WITH | errno.ENOSYS),
            _return_if(_IF_EQUAL, _IO_URING_SETUP, _FAIL_WITH | errno.ENOSYS),
            _return_unless(socket_call, _ALLOW),
            _instruction(_LOAD, _FIRST_ARGUMENT),
            _return_if(_IF_EQUAL, _AF_UNIX, _FAIL_WITH | errno.EPERM),
            _return_if(_IF_EQUAL, _AF_VSOCK, _FAIL_WITH | errno.EPERM),
            _instruction(_RETURN, _ALLOW),
        ]
    )


def _return_if(comparison: int, value: int, result: int) -> bytes:
    return _instruction(comparison, value, skip_if_false=1) + _instruction(_RETURN, result)


def _return_unless(value: int, result: int) -> bytes:
    return _instruction(_IF_EQUAL, value, skip_if_true=1) + _instruction(_RETURN, result)


def _instruction(code: int, value: int, *, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)
