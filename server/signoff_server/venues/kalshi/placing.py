"""A new order: its one spelling in Kalshi's YES-only book, its one send, and the search for it afterwards."""

import json
from dataclasses import replace
from decimal import Decimal
from typing import Any

import httpx

from signoff_server.core.intent import check_count, check_price
from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder
from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import CALL_TOKENS, Api
from signoff_server.venues.kalshi.orders import WRITE_ROUTE, Orders
from signoff_server.venues.kalshi.portfolio import min_ts
from signoff_server.venues.kalshi.settings import KalshiSettings
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown
from signoff_shared.clock import MILLISECOND_NS, MINUTE_NS, SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import OrderStatus, Terms, TimeInForce, on_side

_TIME_IN_FORCE: dict[TimeInForce, str] = {
    "gtc": "good_till_canceled",
    "ioc": "immediate_or_cancel",
    "fok": "fill_or_kill",
}
# Kalshi documents that these placed nothing, but for 401, which never reaches its order code.
_NOT_PLACED = {400, 401, 403, 404, 409, 410, 429}
_REFUSALS = {
    "insufficient_balance": Code.INSUFFICIENT_BALANCE,
    "insufficient_shard_balance": Code.INSUFFICIENT_BALANCE,
    "invalid_price": Code.INVALID_PRICE,
    "invalid_order_size": Code.INVALID_COUNT,
    "fill_or_kill_insufficient_resting_volume": Code.FOK_NOT_FILLABLE,
    "market_not_found": Code.MARKET_CLOSED,
    "market_inactive": Code.MARKET_CLOSED,
    "trading_is_paused": Code.MARKET_CLOSED,
    "exchange_is_paused": Code.MARKET_CLOSED,
}
_ADVICE = {
    "insufficient_shard_balance": "Cash is held per shard. Move some to this market's shard at Kalshi.",
    "invalid_order_size": "Some markets take only whole contracts.",
    "header_timestamp_expired": "This machine's clock is wrong. Run `signoff doctor`.",
}
# Far more than the difference between the two clocks at which Kalshi refuses a signature.
_LOOK_BACK_NS = 5 * MINUTE_NS


def unsupported(terms: Terms) -> Refused | None:
    if terms.reduce_only and terms.tif != "ioc":
        return Refused(
            Code.VENUE_REFUSED, "Kalshi takes reduce-only only on an ioc order. Use ioc, or drop it."
        )
    return None


class Placing:
    def __init__(self, api: Api, orders: Orders, settings: KalshiSettings, clock: Clock) -> None:
        self._api, self._orders, self._settings, self._clock = api, orders, settings, clock

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        if not self._settings.trading or self._api.key is None:
            raise Refusal(Code.TRADING_DISABLED)
        if refused := unsupported(terms):
            raise Refusal(refused.code, refused.reason)
        # Ticks can change while a request waits, and formatting must never be what rounds a figure.
        check_price(terms.limit_price, terms.side, market)
        check_count(terms.count, market)
        await self._api.writes.take(CALL_TOKENS)
        now_ns = self._clock()
        body = self._body(market.ref, terms, unique_id, now_ns // SECOND_NS)
        payload = json.dumps({"terms": terms.model_dump(mode="json"), "body": body})
        return Prepared(unique_id, market.ref, payload, now_ns)

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        """Once: Kalshi refuses a repeated client id only while the first order is open."""
        answer = await self._api.write(
            "POST", WRITE_ROUTE, body=json.dumps(json.loads(prepared.payload)["body"])
        )
        if not isinstance(answer, httpx.Response):
            return answer
        if not answer.is_success:
            return self._failure(answer)
        try:
            created = self._api.parse(replies.Created, answer)
        except Refusal as refusal:
            return Unknown(refusal.cause)
        return Accepted(self._orders.note(_created_order(prepared, created)))

    async def find(self, prepared: Prepared) -> Accepted | None:
        """There is no look-up by client id, so this reads the market's recent orders of every status."""
        since_ts = min_ts(prepared.prepared_at_ns - _LOOK_BACK_NS)
        async for order in self._orders.listed(ticker=prepared.market_ref, min_ts=since_ts):
            if order.identity == prepared.identity:
                terms = _terms_of(prepared)
                if terms.tif != "gtc" and order.status != "open":
                    status = _status(terms, order.filled_count, Decimal(0))
                    order = replace(order, tif=terms.tif, count=terms.count, status=status)
                return Accepted(order)
        return None

    def _body(self, ticker: str, terms: Terms, unique_id: str, now_s: int) -> dict[str, Any]:
        body: dict[str, Any] = {
            "ticker": ticker,
            "client_order_id": unique_id,
            "side": "bid" if terms.is_long else "ask",
            "count": f"{terms.count:.2f}",
            "price": f"{on_side(terms.limit_price, terms.side):.4f}",  # always of YES
            "time_in_force": _TIME_IN_FORCE[terms.tif],
            # The other choice would let one agent's order cancel another's, or a person's.
            "self_trade_prevention_type": "taker_at_cross",
            "subaccount": self._settings.subaccount,
        }
        if terms.tif == "ioc" and terms.action == "sell":
            body["reduce_only"] = True  # a sell with nothing left to close would open the other side
        if terms.post_only:
            body["post_only"] = True
        if terms.tif == "gtc":
            life_s = self._settings.order_expiry_s
            if ends_s := [at_s for at_s in (terms.good_till_s, life_s and now_s + life_s) if at_s]:
                body["expiration_time"] = min(ends_s)
            if self._settings.cancel_on_pause:
                body["cancel_order_on_pause"] = True
        return body

    def _failure(self, response: httpx.Response) -> Refused | Unknown:
        complaint = self._api.complaint(response)
        may_exist = response.status_code == httpx.codes.CONFLICT and not complaint.code
        if response.status_code not in _NOT_PLACED or complaint.code == "order_already_exists" or may_exist:
            return Unknown(complaint.text)
        code = _REFUSALS.get(complaint.code, Code.VENUE_REFUSED)
        if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
            code = Code.VENUE_UNAVAILABLE
        if complaint.code == "invalid_order" and "post only cross" in complaint.text:
            code = Code.POST_ONLY_WOULD_CROSS
        return Refused(code, f"{complaint.text} {_ADVICE.get(complaint.code, '')}".strip())


def _terms_of(prepared: Prepared) -> Terms:
    return Terms.model_validate(json.loads(prepared.payload)["terms"])


def _status(terms: Terms, filled_count: Decimal, resting_count: Decimal) -> OrderStatus:
    return "open" if resting_count else "filled" if filled_count >= terms.count else "canceled"


def _created_order(prepared: Prepared, created: replies.Created) -> VenueOrder:
    """The reply has counts and no status. Its fills have no ids, so they are left for `fills` to report."""
    terms, at_ns = _terms_of(prepared), created.ts_ms * MILLISECOND_NS
    order = VenueOrder.placed(terms, created.order_id, prepared.identity, prepared.market_ref, at_ns)
    status = _status(terms, created.fill_count, created.remaining_count)
    return replace(order, filled_count=created.fill_count, status=status)
