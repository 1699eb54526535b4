"""Keep the keys in this process's memory from other processes of the same user, and out of core files."""

import ctypes
import resource
import sys

_PR_SET_DUMPABLE, _PT_DENY_ATTACH = 4, 31


def close_memory() -> None:
    """Root can still read it. On Linux this also closes the process's environment."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, *[ctypes.c_ulong(0)] * 4)
    elif sys.platform == "darwin":
        ctypes.CDLL(None).ptrace(_PT_DENY_ATTACH, 0, None, 0)
