"""A new order: the last checks on it, its one send, and the search for it afterwards."""

import asyncio
import json
from contextlib import suppress
from dataclasses import replace

import httpx

from signoff_server.core.hours import would_wait
from signoff_server.core.intent import check_count, check_price
from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder
from signoff_server.venues.alpaca import refusals
from signoff_server.venues.alpaca.api import Api
from signoff_server.venues.alpaca.cover import Cover
from signoff_server.venues.alpaca.hours import Calendar
from signoff_server.venues.alpaca.in_flight import InFlight
from signoff_server.venues.alpaca.orders import Orders
from signoff_server.venues.alpaca.replies import Order
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown
from signoff_shared.clock import SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.model import View
from signoff_shared.money import plain
from signoff_shared.orders import Terms, TimeInForce, can_rest

_REACHES_EXCHANGE_NS = 2 * SECOND_NS
_READ_BACK_S = 1


class _Payload(View):
    terms: Terms
    body: dict[str, str]
    send_by_ns: int | None  # after which the market would be shut when it got there


class Placing:
    def __init__(
        self, api: Api, orders: Orders, cover: Cover, calendar: Calendar, in_flight: InFlight, clock: Clock
    ) -> None:
        self._host, self._orders, self._cover = api.trading, orders, cover
        self._calendar, self._in_flight, self._clock = calendar, in_flight, clock

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        _raise_if(refusals.unsupported(market, terms, self._clock()))
        check_price(terms.limit_price, terms.side, market)
        check_count(terms.count, market)
        send_by_ns, _ = await asyncio.gather(
            self._send_by_ns(market, terms), self._cover.read(market.ref, terms)
        )
        _raise_if(self._too_late(send_by_ns) or self._cover.shortfall(market.ref, terms))
        await self._host.limit.take()
        body = {
            "symbol": market.ref,
            "side": terms.action,
            "type": "limit",
            "time_in_force": _tif_sent(market, terms),
            "qty": plain(terms.count),
            "limit_price": plain(terms.limit_price),
            "client_order_id": unique_id,
        }
        payload = _Payload(terms=terms, body=body, send_by_ns=send_by_ns).model_dump_json()
        return Prepared(unique_id, market.ref, payload, self._clock())

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        """Once: Alpaca promises to refuse a repeated client id only while the first order is open."""
        payload, ref = _Payload.model_validate_json(prepared.payload), prepared.market_ref
        terms, client_id = payload.terms, prepared.identity
        refused = self._too_late(payload.send_by_ns)
        if terms.replaces_order_id:
            refused = refused or self._cover.shortfall(ref, terms, is_replaced_gone=True)
        if refused:
            return refused
        self._in_flight.note_send(VenueOrder.placed(terms, "", client_id, ref, self._clock()))
        answer = await self._post(json.dumps(payload.body))
        if isinstance(answer, Refused):
            self._in_flight.note_refusal(client_id)
        if isinstance(answer, Accepted) and answer.order.status == "open" and not can_rest(terms.tif):
            return await self._read_back(answer)
        return answer

    async def find(self, prepared: Prepared) -> Accepted | Refused | None:
        row = await self._orders.sent_as(prepared.identity)
        return await self._answer(row) if row and row.client_order_id == prepared.identity else None

    async def _post(self, body: str) -> Accepted | Refused | Unknown:
        response = await self._host.write("POST", "/v2/orders", body)
        if not isinstance(response, httpx.Response):
            return response
        if not response.is_success:
            return refusals.failure(self._host, response)
        try:
            answer = await self._answer(self._host.parse(Order, response))
        except Refusal as refusal:
            return Unknown(refusal.cause)
        return answer or Unknown("Alpaca's answer does not describe the order.")

    async def _answer(self, row: Order) -> Accepted | Refused | None:
        order = await self._orders.translate(row)
        if order and order.end_reason and row.status == "rejected" and not row.filled_qty:
            return Refused(Code.VENUE_REFUSED, order.end_reason)
        return Accepted(order) if order else None

    async def _read_back(self, accepted: Accepted) -> Accepted:
        """The reply comes before the fill, even for an IOC. A failure here must not cost the answer."""
        with suppress(Refusal, TimeoutError):
            async with asyncio.timeout(_READ_BACK_S):
                return replace(accepted, order=await self._orders.read(accepted.order.ref) or accepted.order)
        return accepted

    async def _send_by_ns(self, market: Market, terms: Terms) -> int | None:
        """Only an order that is known to wait for the open is sent without asking Alpaca's own clock."""
        if market.hours is None or (can_rest(terms.tif) and would_wait(market, self._clock())):
            return None
        return (await self._calendar.open_until_ns() or 0) - _REACHES_EXCHANGE_NS

    def _too_late(self, send_by_ns: int | None) -> Refused | None:
        return refusals.SHUT if send_by_ns is not None and self._clock() >= send_by_ns else None


def _tif_sent(market: Market, terms: Terms) -> TimeInForce:
    """A stock's IOC goes as a day order, and the desk cancels what it leaves.

    Alpaca takes no IOC for a fraction, and promises one for whole shares only by arrangement.
    """
    return "day" if terms.tif == "ioc" and "day" in market.tifs else terms.tif


def _raise_if(refused: Refused | None) -> None:
    if refused:
        raise Refusal(refused.code, refused.reason)
