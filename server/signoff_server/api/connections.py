"""Caps on open connections, and on how long one may go unread, that cannot lock an operator out."""

import asyncio
from operator import attrgetter
from typing import Self, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

# Together with the store's and the venues', these stay under the 256 open files that macOS allows.
MOST_CONNECTIONS, MOST_PHONE_CONNECTIONS = 200, 24
STALLED_READER_S = 30  # a console that is dropped resumes from its sequence number


class CappedConnections(H11Protocol):
    """Past the cap, the one that has been silent longest makes room, unless it serves an operator."""

    _stalled: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._heard_at = self.loop.time()
        if len(self.connections) > self._most():
            by_silence = sorted(cast(set[Self], self.connections), key=attrgetter("_heard_at"))
            stalest = next((each for each in by_silence if not each._serves_operator()), by_silence[0])
            self.connections.discard(stalest)
            stalest.transport.abort()

    def _most(self) -> int:
        return MOST_CONNECTIONS

    def data_received(self, data: bytes) -> None:
        self._heard_at = self.loop.time()
        super().data_received(data)

    def pause_writing(self) -> None:
        super().pause_writing()
        # An abort, since a close would wait for the reader to take what is buffered.
        self._stalled = self.loop.call_later(STALLED_READER_S, self.transport.abort)

    def resume_writing(self) -> None:
        self._end_stall()
        super().resume_writing()

    def connection_lost(self, exc: Exception | None) -> None:
        self._end_stall()
        super().connection_lost(exc)

    def _end_stall(self) -> None:
        if self._stalled:
            self._stalled.cancel()

    def _serves_operator(self) -> bool:
        """A whole request on these routes is answered at once unless its token is an operator's."""
        if not self.cycle:
            return False
        is_being_answered = not self.cycle.more_body and not self.cycle.response_complete
        was_greeted = "greeted_operator" in self.scope["state"]  # so its call is about to come
        return was_greeted or (is_being_answered and self.scope["path"].startswith("/api/"))


class PhoneConnections(CappedConnections):
    def _most(self) -> int:
        return MOST_PHONE_CONNECTIONS

    def _serves_operator(self) -> bool:
        return bool(self.cycle) and not self.cycle.response_complete and "session" in self.scope["state"]
