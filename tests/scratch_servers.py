"""Servers that a test starts for itself on loopback, and is therefore free to crash."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest


class ScratchServer:
    """A context manager. `url` and `crash` are the kit's `server` and `crash_server`."""

    user = None

    def __init__(self, *settings):
        self.settings = settings

    def __enter__(self):
        with socket.create_server(("127.0.0.1", 0)) as vacant:
            self.port = vacant.getsockname()[1]
        self.folder = Path(tempfile.mkdtemp())
        self.prepare()
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)

    def prepare(self):
        pass

    def start(self):
        deadline, self.process = time.monotonic() + 60, self.spawn(*self.command())
        while not self.is_ready():
            assert time.monotonic() < deadline, f"{self.command()} did not start"
            if self.process.poll() is not None:  # what was killed may not have let go yet
                self.process = self.spawn(*self.command())
            time.sleep(0.01)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def crash(self):
        self.kill()
        self.start()

    def spawn(self, *command):
        quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
        return subprocess.Popen(command, cwd=self.folder, user=self.user, process_group=0, **quiet)


class ScratchRedis(ScratchServer):
    """Unless its settings say otherwise, it keeps nothing on disk."""

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        program = shutil.which("redis-server") or pytest.skip("install redis-server")
        place = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [program, *place, "--save", "", *self.settings]

    def is_ready(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(99).startswith((b"+PONG", b"-NOAUTH"))
        return False


class ScratchPostgres(ScratchServer):
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root

    @property
    def url(self):
        return f"postgresql://postgres@127.0.0.1:{self.port}/postgres"

    def program(self, name):
        found = [*Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), shutil.which(name)]
        return found[0] or pytest.skip("install postgresql")

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["--auth", "trust", "--username", "postgres", "--no-sync"]
        assert self.spawn(self.program("initdb"), "-D", ".", *options).wait() == 0

    def command(self):
        # No crash of a process can tell `fsync=off`, and recovery is much quicker with it.
        place = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [self.program("postgres"), "-D", ".", "-F", *place, *self.settings]

    def kill(self):
        """Each of its children leads a process group of its own, and could still save the log."""
        pid = self.process.pid
        self.process.send_signal(signal.SIGSTOP)
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            with suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        super().kill()

    def __exit__(self, *error):
        self.process.send_signal(signal.SIGQUIT)  # which frees its shared memory
        self.process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def is_ready(self):
        import psycopg

        with suppress(psycopg.OperationalError), psycopg.connect(self.url):
            return True
        return False
