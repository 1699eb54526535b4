"""A store for a test. With SIGNOFF_TEST_POSTGRES set to a server's address, it is a new database there."""

import os
import sqlite3
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import pytest
from sqlalchemy import make_url

from signoff_server.store.engines import SqliteFile
from signoff_server.store.schema import migrate

POSTGRES = os.environ.get("SIGNOFF_TEST_POSTGRES")
PAGE = 4096
DATABASES = []  # those that `new_database` has made, and no test has dropped

needs_postgres = pytest.mark.skipif(not POSTGRES, reason="SIGNOFF_TEST_POSTGRES is not set")
needs_sqlite = pytest.mark.skipif(bool(POSTGRES), reason="it is about the SQLite file")


def empty_store(home):
    """Returns the line of config.toml that names it, if it needs one."""
    if POSTGRES:
        return new_database()
    home.store_file.write_bytes(migrated_sqlite())
    return ""


def new_database():
    name = f"signoff_{uuid4().hex}"
    run_as_admin(f"CREATE DATABASE {name}")
    DATABASES.append(name)
    return f'database_url = "{make_url(POSTGRES).set(database=name).render_as_string(False)}"\n'


def run_as_admin(statement, *parameters):
    import psycopg

    with psycopg.connect(POSTGRES, autocommit=True) as connection:
        return connection.execute(statement, parameters).rowcount


def roots(path):
    with closing(sqlite3.connect(path)) as store:
        store.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return dict(store.execute("SELECT name, rootpage FROM sqlite_master WHERE rootpage > 0"))


def zero_page(path, number):
    with path.open("r+b") as file:
        file.seek((number - 1) * PAGE)
        file.write(bytes(PAGE))


@cache
def migrated_sqlite():
    """Migrating once, and not for each test, saves a tenth of their time."""
    with TemporaryDirectory() as folder:
        with SqliteFile(Path(folder) / "signoff.db") as database:
            migrate(database)
        return database.path.read_bytes()
