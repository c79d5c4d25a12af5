"""Makes another process call what it never would."""
import ctypes
import os

from tests.e2e.harness import until

LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.ptrace.argtypes, LIBC.ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long
PEEK_USER, POKE_USER, DETACH, SEIZE, INTERRUPT = 3, 6, 17, 0x4206, 0x4207
RAX, ORIG_RAX = 80, 120
TO_BE_RESTARTED = (-512, -513, -514)
GETPGID = 121


def force_call(pid, number):
    """Catches it while it waits in a system call, and has the kernel restart that as another."""
    def attempt():
        assert LIBC.ptrace(SEIZE, pid, 0, 0) == LIBC.ptrace(INTERRUPT, pid, 0, 0) == 0, os.strerror(ctypes.get_errno())
        os.waitpid(pid, 0)
        is_waiting = LIBC.ptrace(PEEK_USER, pid, RAX, 0) in TO_BE_RESTARTED
        if is_waiting:
            LIBC.ptrace(POKE_USER, pid, ORIG_RAX, number)
        LIBC.ptrace(DETACH, pid, 0, 0)
        return is_waiting

    until(attempt)
