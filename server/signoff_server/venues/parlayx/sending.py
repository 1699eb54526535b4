"""Sending an order once, and finding it if the reply is lost. It is never sent again, even under its key."""

import asyncio
import json
from contextlib import suppress
from typing import Any

from parlayx import RequestError

from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder
from signoff_server.venues.parlayx.api import Api, NoReply
from signoff_server.venues.parlayx.bodies import as_sent, body_of, request_of
from signoff_server.venues.parlayx.file import AccountFile, Send
from signoff_server.venues.parlayx.history import History
from signoff_server.venues.parlayx.rows import Row, row_of, shape_of, token_of
from signoff_server.venues.parlayx.settings import ParlayXSettings
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown
from signoff_server.venues.remote.buying import try_briefly
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Terms

# ParlayX takes a signature for 30 s either way, so it records an order within this of its sending, or never.
_RECORDED_WITHIN_NS = 60 * SECOND_NS
_READ_BACK_S = 3
# Only these say that nothing was placed. A code that ParlayX adds later says nothing.
_REFUSALS = {
    "INVALID_REQUEST": Code.VENUE_REFUSED,
    "NOT_FOUND": Code.VENUE_REFUSED,
    "INSUFFICIENT_BALANCE": Code.INSUFFICIENT_BALANCE,
    "IDEMPOTENCY_KEY_REQUIRED": Code.VENUE_REFUSED,
    "IDEMPOTENCY_KEY_INVALID": Code.VENUE_REFUSED,
    "RATE_LIMITED": Code.VENUE_UNAVAILABLE,
    "UNAUTHORIZED": Code.VENUE_REFUSED,
    "BAD_CONTENT_HASH": Code.VENUE_REFUSED,
    "FORBIDDEN": Code.VENUE_REFUSED,
    "AUTH_UNAVAILABLE": Code.VENUE_UNAVAILABLE,
}


class Sender:
    def __init__(
        self, settings: ParlayXSettings, api: Api, history: History, file: AccountFile, clock: Clock
    ) -> None:
        self._settings, self._api, self._history = settings, api, history
        self._file, self._clock = file, clock

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        await self._api.throttle.take()
        now_s = self._clock() // SECOND_NS
        body = body_of(self._settings, market, terms, unique_id, now_s)
        request_of(self._settings.exchange, body)
        sent = as_sent(self._settings.exchange, terms, now_s)
        payload = {"body": body, "terms": sent.model_dump_json(), "cancels_rest": sent.tif != terms.tif}
        return Prepared(unique_id, market.ref, json.dumps(payload), self._clock())

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        payload = json.loads(prepared.payload)
        answer = await self._submit(prepared, payload)
        if payload["cancels_rest"] and isinstance(answer, Accepted) and answer.order.status == "open":
            order = await try_briefly(self._cancel_rest(answer.order.ref))
            return Accepted(order or answer.order, answer.fills)
        return answer

    async def _cancel_rest(self, order_ref: str) -> VenueOrder | None:
        await self._api.throttle.take(urgent=True)
        with self._api.refusing():
            row = row_of(await self._api.exchange.cancel_order(order_ref))
        return await self._history.order_of(row)

    async def _submit(self, prepared: Prepared, payload: dict[str, Any]) -> Accepted | Refused | Unknown:
        try:
            known = self._file.orders_known()
            self._file.keep_send(
                Send(prepared.identity, payload["terms"], shape_of(payload["body"]), self._clock(), known)
            )
        except Refusal as refusal:
            return Refused(Code.NEVER_SENT, refusal.cause)
        request = request_of(self._settings.exchange, payload["body"])
        try:
            reply = await self._api.exchange.submit_order(request, idempotency_key=prepared.identity)
        except NoReply as lost:
            return self._ended(prepared, lost.answer)
        except RequestError as error:
            if error.code in _REFUSALS:
                return self._ended(prepared, Refused(_REFUSALS[error.code], self._api.said(error)))
            if error.code == "ORDER_RECONCILIATION_REQUIRED" and (ref := error.body["error"].get("orderId")):
                self._name(prepared, str(ref))
            return Unknown(self._api.said(error))
        except ValueError:
            return Unknown("ParlayX's reply could not be read.")
        self._name(prepared, ref := str(reply.order_id))
        # The reply says little, and a different little for each exchange.
        with suppress(Refusal, TimeoutError, ValueError):
            async with asyncio.timeout(_READ_BACK_S):
                row = await self._history.row(ref)
                is_current = row and (
                    row.has_ended or reply.status not in ("FILLED", "CANCELLED", "REJECTED")
                )
                if row and is_current and (answer := await self._answer(row)):
                    return answer
        if reply.status == "REJECTED":
            return Refused(Code.VENUE_REFUSED, "The exchange rejected the order.")
        # It counts as open, and so is watched and can be cancelled, until a read says more.
        terms, at_ns = Terms.model_validate_json(payload["terms"]), prepared.prepared_at_ns
        return Accepted(VenueOrder.placed(terms, ref, prepared.identity, prepared.market_ref, at_ns))

    async def find(self, prepared: Prepared) -> Accepted | Refused | None:
        send = self._file.send(prepared.identity)
        if send and send.order_ref:
            row = await self._history.row(send.order_ref)
        else:
            token, from_ns = (
                token_of(json.loads(prepared.payload)["body"]),
                prepared.prepared_at_ns - _RECORDED_WITHIN_NS,
            )
            rows = [row async for row in self._history.rows(token=token, from_ns=from_ns)]
            if self._settings.exchange == "kalshi":
                row = next((row for row in rows if row.client_id == prepared.identity), None)
            else:
                row = self._only_match(send, rows[::-1]) if send else None
            if row and row.status != "REJECTED":
                self._name(prepared, row.ref)
        # ParlayX itself does not yet know whether these reached the exchange.
        return None if row is None or row.status in ("PENDING", "SUBMITTED") else await self._answer(row)

    def _only_match(self, send: Send, rows: list[Row]) -> Row | None:
        """By its terms and time. Where it has twins, there must be exactly one order for each."""
        alike = [
            row
            for row in rows
            if row.shape == send.shape
            and abs(row.created_at_ns - send.at_ns) <= _RECORDED_WITHIN_NS
            and not self._file.send_of(row.ref)
            and not self._file.was_known(row.ref, send)
        ]
        placed = [row for row in alike if row.status != "REJECTED"]
        if not placed:
            is_too_late = self._clock() - send.at_ns > 2 * _RECORDED_WITHIN_NS
            return alike[0] if alike and is_too_late else None
        twins = [
            each.identity
            for each in self._file.open_sends(send.shape)
            if any(abs(row.created_at_ns - each.at_ns) <= _RECORDED_WITHIN_NS for row in placed)
        ]
        return (
            placed[twins.index(send.identity)]
            if len(placed) == len(twins) and send.identity in twins
            else None
        )

    async def _answer(self, row: Row) -> Accepted | Refused | None:
        if row.status == "REJECTED":
            why = f": {self._api.wire.quote(row.error)}" if row.error else "."
            return Refused(Code.VENUE_REFUSED, f"The exchange rejected the order{why}")
        order = await self._history.order_of(row)
        return Accepted(order, await self._history.fills_in(row)) if order else None

    def _name(self, prepared: Prepared, order_ref: str) -> None:
        with suppress(Refusal):  # the answer matters more than the note of it
            self._file.end_send(prepared.identity, order_ref)
            self._file.watch(order_ref)

    def _ended(self, prepared: Prepared, answer: Refused | Unknown) -> Refused | Unknown:
        if isinstance(answer, Refused):
            with suppress(Refusal):
                self._file.end_send(prepared.identity, None)
        return answer
