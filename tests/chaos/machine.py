"""What a daemon runs on: a small disk and a clock of its own, and a supervisor that starts it again."""
import contextlib
import errno
import os
import shutil
import struct
import subprocess
import threading
import time

from tests.e2e.harness import Daemon, until
from tests.places import PROGRAMS, TOP

DISK_MIB = 384
RESTART_SECONDS = 0.5


def build_clock(folder):
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "clock.so", TOP / "tests/chaos/clock.c"], check=True)
    return folder / "clock.so"


class Machine(contextlib.ExitStack):
    def __init__(self, daemon, clock_library, namespace=None):
        super().__init__()
        self.daemon, self.name, self.namespace = daemon, daemon.folder.name, namespace
        self.lock = threading.RLock()
        self.may_end, self.ended_at = False, None
        self.clock, self.ballast = daemon.folder / "clock", daemon.state / "ballast"
        self.clock.write_bytes(bytes(8))
        self.variables = {"LD_PRELOAD": str(clock_library), "CHAOS_CLOCK": str(self.clock), "PATH": os.defpath,
                          "ASAN_OPTIONS": Daemon.variables["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        self.mount_disk()
        self.callback(getattr(daemon, "power_off", daemon.kill))
        self.start()

    def mount_disk(self):
        state, aside = self.daemon.state, self.daemon.folder / "aside"
        state.mkdir(mode=0o711, exist_ok=True)
        state.rename(aside)
        state.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={DISK_MIB}m", "chaos", state], check=True)
        self.callback(subprocess.run, ["umount", "--lazy", state], check=True)
        shutil.copytree(aside, state, dirs_exist_ok=True)
        shutil.rmtree(aside)

    def start(self):
        self.may_end, self.ended_at = self.ballast.exists(), None
        with self.daemon.log_path.open("a") as log:
            self.daemon.process = subprocess.Popen(
                [*(self.namespace.prefix if self.namespace else []), PROGRAMS / self.daemon.program, "--config",
                 self.daemon.config], stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.variables)

    def supervise(self):
        """A daemon may end only because it was killed, or found its disk full."""
        with self.lock:
            status = self.daemon.process.poll()
            if status is None:
                return
            assert self.may_end and status in (-9, 1), f"{self.name} ended by itself, with status {status}"
            self.ended_at = self.ended_at or time.monotonic()
            if time.monotonic() - self.ended_at >= RESTART_SECONDS:
                self.start()

    def is_up(self):
        return self.daemon.process.poll() is None

    def fill_disk(self):
        """Takes all the room that there is now."""
        with self.lock, self.ballast.open("ab") as ballast:
            self.may_end = True
            while free := shutil.disk_usage(self.daemon.state).free:
                try:
                    os.posix_fallocate(ballast.fileno(), os.fstat(ballast.fileno()).st_size, free)
                except OSError as error:
                    if error.errno != errno.ENOSPC:
                        raise

    def grow_disk(self, size):
        with self.lock:
            total = shutil.disk_usage(self.daemon.state).total + size
            subprocess.run(["mount", "-o", f"remount,size={total}", self.daemon.state], check=True)

    def free_disk(self):
        with self.lock:
            self.ballast.unlink()

    def shift_clock(self, seconds):
        with self.clock.open("r+b") as clock:
            clock.write(struct.pack("q", seconds))

    def kill(self, find):
        """Kills the process that `find` names, once there is one."""
        def has_killed():
            with self.lock, contextlib.suppress(FileNotFoundError, ProcessLookupError):
                if self.is_up() and (pid := find()):
                    self.may_end |= pid == self.daemon.process.pid or pid == self.half()
                    os.kill(pid, 9)
                    return True

        until(has_killed)

    def half(self):
        return self.namespace and self.daemon.unprivileged_half()
