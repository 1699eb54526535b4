"""Start a server in a process of its own, and wait until it listens."""

import subprocess
import sys
import time

from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.home import Home

_START_WAIT_S = 60


class ServerProcess:
    """It has a session of its own, so closing the terminal or Ctrl-C does not reach it."""

    def __init__(self, home: Home, module: str, *arguments: str, stdin: int = subprocess.DEVNULL) -> None:
        self._home = home
        self._announced_before = self._announced_at()
        home.log_file.touch(mode=0o600)
        with home.log_file.open("ab") as log:
            self._log_start = log.tell()
            # -P: a file in the working folder, which an agent may have written, must not shadow a module.
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments],
                stdin=stdin,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _START_WAIT_S
        while self._announced_at() == self._announced_before:
            if self.process.poll() is not None:
                raise Refusal(Code.BAD_SETUP, "The server did not start.", hint=self._last_words())
            if time.monotonic() > deadline:
                cause = f"The server, process {self.process.pid}, is not listening after {_START_WAIT_S} s."
                raise Refusal(Code.SERVER_UNREACHABLE, cause, hint=f"Read {self._home.log_file}.")
            time.sleep(0.02)

    def _announced_at(self) -> int | None:
        return self._home.url_file.stat().st_mtime_ns if self._home.url_file.exists() else None

    def _last_words(self) -> str:
        log = self._home.log_file.read_bytes()
        was_rotated = len(log) < self._log_start
        written = log[0 if was_rotated else self._log_start :].decode(errors="replace")
        return " ".join(written.split())[-600:] or "Run `signoff serve` to see why."
