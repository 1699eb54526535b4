"""Work that each test would repeat with the same result is done once in a process."""

import os
import shutil
from contextlib import suppress
from functools import partial

from sqlalchemy import create_engine, inspect
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

from signoff_server.store import copying, engines, schema

_MEMORY, _ROOM_BYTES = "/dev/shm", 2**31


def compile_each_statement_once(patch):
    """SQLAlchemy caches by engine and dialect, and each test has new ones."""
    patch.setattr(SQLiteDialect, "__eq__", lambda one, other: type(one) is type(other))
    patch.setattr(SQLiteDialect, "__hash__", lambda one: hash(type(one)))
    patch.setattr(engines, "create_engine", partial(create_engine, execution_options={"compiled_cache": {}}))


def migrate_an_empty_file_once(patch):
    """Each later one gets what that made. A store with tables in it is always really migrated."""
    upgrade, dumps = schema.upgrade, {}

    def upgrade_or_replay(connection, revision):
        if connection.dialect.name != "sqlite" or inspect(connection).get_table_names():
            upgrade(connection, revision)
        elif revision in dumps:
            for statement in dumps[revision]:
                connection.exec_driver_sql(statement)
        else:
            upgrade(connection, revision)
            _begin, *dumps[revision], _commit = connection.connection.iterdump()

    for module in (schema, copying):
        patch.setattr(module, "upgrade", upgrade_or_replay)


def spare_the_machine():
    """On Linux: no sync waits for a disk, and a thread that wakes another runs on until it has to wait."""
    with suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    if folder := folder_in_memory():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", folder)


def folder_in_memory():
    has_room = os.access(_MEMORY, os.W_OK) and shutil.disk_usage(_MEMORY).free > _ROOM_BYTES
    return _MEMORY if has_room else None
