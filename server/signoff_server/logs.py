"""The server's log: sentences on a terminal, and one JSON object a line anywhere else."""

import logging
import os
import sys
from contextlib import suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from pythonjsonlogger.json import JsonFormatter

MOST_LOG_BYTES = 5_000_000
OLD_LOGS_KEPT = 3


class _RotatingLog(RotatingFileHandler):
    """Standard error follows each new file, so that what a crash prints is in the current one."""

    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).touch(mode=0o600)
        stream = super()._open()
        os.dup2(stream.fileno(), sys.stderr.fileno())
        return stream


def start_logging(log_file: Path) -> None:
    """The log goes to standard error. If that is `log_file`, it is rotated."""
    handler: logging.Handler = logging.StreamHandler()
    with suppress(OSError):
        if os.path.samestat(os.fstat(sys.stderr.fileno()), log_file.stat()):
            handler = _RotatingLog(log_file, "a", MOST_LOG_BYTES, OLD_LOGS_KEPT, encoding="utf-8")
    if sys.stderr.isatty():
        handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    else:
        names = {"levelname": "level", "name": "logger"}
        handler.setFormatter(JsonFormatter([*names, "message"], rename_fields=names, timestamp="at"))
    logging.basicConfig(handlers=[handler])
    logging.getLogger("signoff_server").setLevel(logging.INFO)
