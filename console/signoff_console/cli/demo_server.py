"""The demo's server process. It lives as long as the demo holds the other end of its standard input.

The system closes that pipe however the demo ends, even by SIGKILL, so nothing is left behind.
"""

import os
import socket
import sys
import threading
import time

from signoff_console.cli.setup import create_home
from signoff_console.demo.cast import CAST
from signoff_console.identity import Identity
from signoff_server import entry
from signoff_shared.clock import DAY_NS
from signoff_shared.home import Home

_HISTORY_NS = 14 * DAY_NS
_REMOVE = "import shutil, sys; shutil.rmtree(sys.argv[1], ignore_errors=True)"


def _end_with_the_demo(home: Home) -> None:
    os.read(sys.stdin.fileno(), 1)
    # Replacing the process stops every thread at once, so none can write while the home is removed.
    os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", _REMOVE, str(home.path)])


def _add_phone_page(home: Home) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with home.config_file.open("a", encoding="utf-8") as config:
        config.write(f'\n[phone]\nurl = "http://localhost:{port}"\nport = {port}\n')


def main() -> None:
    home, start_ns = Home.find(), time.time_ns() - _HISTORY_NS
    create_home(home, "you", passphrase=None, clock=lambda: start_ns)
    threading.Thread(target=_end_with_the_demo, args=[home], daemon=True).start()
    if key := Identity.load(home.operator_file).key:
        entry.play_demo_history(home, key.unseal(), {part.name: part.toolset for part in CAST}, start_ns)
    if "--phone" in sys.argv:
        _add_phone_page(home)
    entry.serve(home, host="127.0.0.1", port=0)
    _end_with_the_demo(home)


if __name__ == "__main__":
    main()
