"""The venue's dead-man switch. Once it has had a beat, ten silent seconds cancel all of the key's orders."""

import asyncio

import httpx

from signoff_server.venues.polymarket.hosts import answered
from signoff_server.venues.polymarket.session import Session
from signoff_server.venues.remote.wire import body_of
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal

BEAT_EVERY_S = 3.0
BEAT_TIMEOUT_S = 2.5  # one lost beat must leave time for the next
_ARMED_FOR_NS = 10 * SECOND_NS


class Heartbeat:
    def __init__(self, session: Session, clock: Clock) -> None:
        self._session, self._clock = session, clock
        self._id, self._beat_at_ns = "", 0
        self._beating = asyncio.Lock()

    async def beat(self) -> None:
        """Each beat names the one before. After a lost reply or a restart, the refusal gives the right id."""
        await self._session.log_in_once()
        async with self._beating:
            for _ in range(2):
                sent_at_ns, answer = self._clock(), await self._send()
                body = body_of(answer)
                if not isinstance(body, dict) or not isinstance(body.get("heartbeat_id"), str):
                    break
                self._id = body["heartbeat_id"]
                if answer.is_success:
                    self._beat_at_ns = sent_at_ns
                    return
        raise Refusal(Code.VENUE_UNAVAILABLE, self._session.clob.complaint(answer))

    async def require_armed(self) -> None:
        """The ticket said that the heartbeat guards the order, so without it the order is not sent."""
        if not 0 <= self._clock() - self._beat_at_ns < _ARMED_FOR_NS:
            try:
                await self.beat()
            except Refusal as refusal:
                cause = f"The heartbeat that should guard it is not getting through. {refusal.cause}"
                raise Refusal(refusal.code, cause) from None

    async def _send(self) -> httpx.Response:
        session, beat = self._session, {"heartbeat_id": self._id}
        try:
            async with asyncio.timeout(BEAT_TIMEOUT_S):
                return answered(await session.write("POST", "/v1/heartbeats", beat, session.clob.throttle))
        except TimeoutError:
            raise Refusal(Code.VENUE_UNAVAILABLE, "Polymarket did not answer a heartbeat.") from None
