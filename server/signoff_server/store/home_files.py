"""The files beside the store that a restore needs. None in a backup lets anyone trade or approve."""

import json
import sqlite3
import tomllib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import tomli_w

from signoff_shared.home import Home

CONFIG = "config.toml"
# A venue keeps what it must in SQLite, as venue-*.db. The other names are in homes and backups already.
_ACCOUNT_FILES = ("venue-*.db", "paper-*.db", "*-paper-*.db", "parlayx-*.db", "sphinx-*.json", "*.sealed")
_UNREADABLE = (OSError, ValueError, sqlite3.Error)
_CONFIG_HEADING = (
    "# From a backup, which leaves out database_url and alerts.urls, since they hold secrets.\n\n"
)


def is_account_file(name: str) -> bool:
    return Path(name).name == name and any(Path(name).match(pattern) for pattern in _ACCOUNT_FILES)


def read_files(home: Home, notes: list[str]) -> Iterator[tuple[str, bytes]]:
    """One that cannot be read is left out with a note, since the store matters more."""
    settings = _settings(home.config_file.read_bytes())
    settings.pop("database_url", None)
    settings.get("alerts", {}).pop("urls", None)  # the rest stays, since it says what may be sent to a phone
    yield CONFIG, (_CONFIG_HEADING + tomli_w.dumps(settings)).encode()  # a comment may hold a secret too
    for path in sorted(home.path.iterdir()):
        if is_account_file(path.name):
            try:
                yield path.name, _content(path)
            except _UNREADABLE as error:
                notes.append(f"{path} is NOT in it, because it cannot be read: {error}.")


def is_sound(path: Path) -> bool:
    try:
        return path.stat().st_size > 0 and bool(_content(path))
    except _UNREADABLE:
        return False


def accounts_in(config: bytes) -> dict[str, Any]:
    return dict(_settings(config).get("accounts", {}))


def serves_phones(config: bytes) -> bool:
    return "phone" in _settings(config)


def _settings(config: bytes) -> dict[str, Any]:
    return tomllib.loads(config.decode("utf-8-sig"))


def _content(path: Path) -> bytes:
    """A database is read as of one moment, with what its write-ahead log holds."""
    if path.suffix != ".db":
        json.loads(content := path.read_bytes())  # which raises if it is torn
        return content
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("BEGIN")
        if database.execute("PRAGMA quick_check").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("it is damaged")
        return database.serialize()
