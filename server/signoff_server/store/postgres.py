"""A store in PostgreSQL, which several servers can reach and only one may write.

The lock belongs to the one connection that writes, and that connection is never replaced. So the lock and
the power to commit end together.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import psycopg
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, Engine, create_engine, event, func, select

from signoff_server.store.engines import Database

LOCK_KEY = int.from_bytes(b"signoff")
SILENT_HOLDER_S = 15  # the database then ends its session, and a standby takes over

_GIVE_UP = {"connect_timeout": 5, "tcp_user_timeout": 5000, "keepalives_idle": 5, "keepalives_interval": 1}
# A replica would grant the lock too, and its reads may be stale.
_PRIMARY = {"target_session_attrs": "read-write"}
_WRITER_SETTINGS = {
    "idle_session_timeout": f"{SILENT_HOLDER_S}s",
    "idle_in_transaction_session_timeout": f"{SILENT_HOLDER_S}s",
    "lock_timeout": "2s",
}


class _HeldElsewhere(Exception):
    pass


class _WithoutNul(StrDumperUnknown):
    """An agent or a venue may send a NUL, which PostgreSQL's text cannot hold."""

    def dump(self, obj: str) -> Any:
        return super().dump(obj.replace("\0", "\N{REPLACEMENT CHARACTER}"))


class Postgres(Database):
    can_be_lost = True

    def __init__(self, url: URL) -> None:
        writer = _engine(url, pool_size=1, max_overflow=0)
        reader = _engine(url, isolation_level="REPEATABLE READ", pool_pre_ping=True)
        hosts = {key: value for key, value in url.query.items() if key in ("host", "port")}
        name = unquote(url.set(query=hosts).render_as_string(hide_password=True))
        super().__init__(name, writer, reader.execution_options(postgresql_readonly=True))
        self._is_claimed = False
        event.listen(writer, "connect", self._lock)
        event.listen(writer, "invalidate", lambda *_: setattr(self, "is_lost", self._is_claimed))

    def claim(self) -> bool:
        try:
            self.writer.connect().close()
        except _HeldElsewhere:
            return False
        return True

    @contextmanager
    def unhurried(self) -> Iterator[None]:
        self._allow_silence("0")  # no limit
        yield
        self._allow_silence(_WRITER_SETTINGS["idle_session_timeout"])

    def _allow_silence(self, longest: str) -> None:
        with self.writer.begin() as connection:
            connection.execute(select(func.set_config("idle_session_timeout", longest, False)))

    def _lock(self, connection: psycopg.Connection[tuple[bool]], _: object) -> None:
        if self._is_claimed:
            raise psycopg.OperationalError("this server has lost its lock on the database")
        if connection.execute("SELECT pg_try_advisory_lock(%s)", [LOCK_KEY]).fetchone() != (True,):
            raise _HeldElsewhere
        for setting in _WRITER_SETTINGS.items():
            connection.execute("SELECT set_config(%s, %s, false)", setting)
        connection.execute(  # any other value waits for the disk too, and may also wait for a replica
            "SELECT set_config('synchronous_commit', 'on', false)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )
        connection.commit()
        self._is_claimed = True


def _engine(url: URL, **options: Any) -> Engine:
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        connect_args=_GIVE_UP | _PRIMARY,
        hide_parameters=True,
        **options,
    )
    event.listen(engine, "connect", lambda made, _: made.adapters.register_dumper(str, _WithoutNul))
    return engine
