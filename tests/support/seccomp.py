"""Makes the kernel refuse system calls to one child, as coding agents' sandboxes do on Linux."""

import ctypes
import platform
import struct
import sys

from tests.support.needs import unavailable

_NUMBERS = {
    "x86_64": {"socket": 41, "connect": 42, "sendto": 44, "bind": 49, "mkdir": 83},
    "aarch64": {"socket": 198, "connect": 203, "sendto": 206, "bind": 200, "mkdir": 34},
}
_LOAD_NUMBER, _JUMP_IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_FAIL, _ALLOW = 0x0005_0000, 0x7FFF_0000
_SET_NO_NEW_PRIVS, _SET_SECCOMP, _FILTER = 38, 22, 2


def refusing(calls, error):
    """A `preexec_fn` after which each of `calls` fails with the errno `error`."""
    if sys.platform != "linux" or platform.machine() not in _NUMBERS:
        unavailable("needs Linux's seccomp, on x86-64 or ARM64")
    steps = [(_LOAD_NUMBER, 0, 0, 0)]
    for call in calls:
        steps.append((_JUMP_IF_EQUAL, 0, 1, _NUMBERS[platform.machine()][call]))
        steps.append((_RETURN, 0, 0, _FAIL | error))
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None, use_errno=True).prctl
    prctl.argtypes = [ctypes.c_int, ctypes.c_ulong, ctypes.c_char_p, ctypes.c_ulong, ctypes.c_ulong]

    def install():
        program = struct.pack("HP", len(steps), ctypes.addressof(code))
        if prctl(_SET_NO_NEW_PRIVS, 1, None, 0, 0) or prctl(_SET_SECCOMP, _FILTER, program, 0, 0):
            raise OSError(ctypes.get_errno(), "seccomp")

    return install
