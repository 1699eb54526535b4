"""Ways to make a store, a venue or a console misbehave at a chosen moment."""

import asyncio
import socket
import sqlite3
from contextlib import contextmanager
from decimal import Decimal
from unittest.mock import patch
from urllib.parse import urlsplit
from uuid import uuid4

from sqlalchemy import create_engine
from sqlalchemy.exc import OperationalError

from signoff_server.store.database import Store
from signoff_shared.orders import Terms
from tests.support.rig import EVENT


def full_disk(is_full=lambda: True):
    """Reads go on, and a transaction that has changed something fails as SQLite's would."""
    write_now = Store.write_now

    def write_or_fail(store, work):
        def attempt(tx):
            before, result = _changes_so_far(tx), work(tx)
            if is_full() and _changes_so_far(tx) != before:
                raise OperationalError("COMMIT", None, sqlite3.OperationalError("database or disk is full"))
            return result

        return write_now(store, attempt)

    return patch.object(Store, "write_now", write_or_fail)


def _changes_so_far(tx):
    tx.flush()
    connection = tx.connection
    if connection.dialect.name == "postgresql":
        return connection.exec_driver_sql("SELECT pg_current_xact_id_if_assigned()").scalar()
    return connection.connection.total_changes


def edit_store(rig, *statements):
    """As somebody who can reach it would."""
    engine = create_engine(rig.desk.store.database.writer.url)
    with engine.begin() as connection:
        for statement in statements:
            assert connection.exec_driver_sql(statement).rowcount, statement
    engine.dispose()


class Hold:
    """Keeps the reply to one kind of call back, after the venue has acted on it."""

    def __init__(self, venue, method):
        self.reached, self._released = asyncio.Event(), asyncio.Event()
        call = getattr(venue, method)

        async def held(*arguments):
            reply = await call(*arguments)
            self.reached.set()
            await self._released.wait()
            return reply

        setattr(venue, method, held)

    def release(self):
        self._released.set()


async def trade_outside(rig, count, price, *, action="buy", side="yes", symbol=EVENT):
    """At the venue, behind Signoff's back."""
    terms = Terms(instrument_id=0, side=side, action=action, count=count, limit_price=Decimal(price))
    venue = rig.venue
    accepted = await venue.send(await venue.prepare(await venue.market(symbol), terms, uuid4().hex))
    rig.clock.advance(0.001)
    return accepted.order


@contextmanager
def unread_stream(url, token):
    """A console that asks for the event stream and then reads none of it."""
    with socket.socket() as console:
        console.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        console.connect(("127.0.0.1", urlsplit(url).port))
        headers = f"Host: localhost\r\nAuthorization: Bearer {token}"
        console.sendall(f"GET /api/v1/events HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        yield console
