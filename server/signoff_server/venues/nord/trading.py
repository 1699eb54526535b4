"""Checking an order, placing it once, finding out what became of it, and cancelling it."""

import asyncio
from dataclasses import replace
from decimal import Decimal
from typing import Any

from signoff_server.core.market import Market
from signoff_server.core.records import VenueOrder
from signoff_server.core.valuation import through
from signoff_server.venues.nord import errors, messages
from signoff_server.venues.nord.api import Api
from signoff_server.venues.nord.catalogue import MOST_TICKS, Catalogue
from signoff_server.venues.nord.fills import Fills
from signoff_server.venues.nord.log import ActionLog
from signoff_server.venues.nord.orders import Orders, as_sent, has_rested
from signoff_server.venues.nord.rows import MarketRow
from signoff_server.venues.nord.sessions import Sessions
from signoff_server.venues.protocol import Accepted, Prepared, Refused, Unknown
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.model import View
from signoff_shared.money import usd_price
from signoff_shared.orders import Terms

NO_RFQ = "Signoff cannot place an RFQ order on Nord: the field numbers of that action are not known to it."
_CLIENT_IDS = 2**63


def scaled(amount: Decimal, step: Decimal) -> int | None:
    """In whole steps. Nord reads zero as no limit at all, so nothing is ever rounded."""
    steps = amount / step
    return int(steps) if steps == int(steps) and 0 < steps <= MOST_TICKS else None


async def objection(catalogue: Catalogue, orders: Orders, market: Market, terms: Terms) -> Refused | None:
    if market.is_rfq:
        return Refused(Code.NOT_SUPPORTED, NO_RFQ)
    if market.state != "trading":
        return Refused(Code.MARKET_CLOSED, "The market is not trading.")
    if terms.side != "yes" or scaled(terms.limit_price, market.prices[0].tick) is None:
        return Refused(Code.INVALID_PRICE, "The price is not a positive, whole number of the market's ticks.")
    if scaled(terms.count, market.count_step) is None:
        return Refused(Code.INVALID_COUNT, "The size is not a positive, whole number of the market's steps.")
    return await _self_trade(catalogue, orders, market, terms)


async def _self_trade(catalogue: Catalogue, orders: Orders, market: Market, terms: Terms) -> Refused | None:
    """Nord's own prevention cannot be asked for, since its field number is not known either."""
    within_reach = [
        order.limit_price
        for order in await orders.open()
        if order.market_ref == market.ref
        and order.action != terms.action
        and through(terms, order.limit_price) >= 0
    ]
    if not within_reach:
        return None
    own_price = max(within_reach, key=lambda price: through(terms, price))
    facing = (await catalogue.book(market.ref)).facing(terms.side, terms.action)
    better = [level for level in facing if through(terms, level.price) > through(terms, own_price)]
    if sum(level.count for level in better) >= terms.count:
        return None
    return Refused(
        Code.SELF_TRADE, f"It could meet this account's own resting order at {usd_price(own_price)}."
    )


class _Draft(View):
    """`Prepared.payload`. It is not signed, so a reader of the store cannot send it."""

    framed_hex: str
    after_action_id: int  # the last that Nord had run before this one could be
    market: MarketRow

    @property
    def framed(self) -> bytes:
        return bytes.fromhex(self.framed_hex)


class Trading:
    def __init__(
        self,
        api: Api,
        sessions: Sessions,
        catalogue: Catalogue,
        log: ActionLog,
        orders: Orders,
        fills: Fills,
        clock: Clock,
    ) -> None:
        self._api, self._sessions, self._catalogue, self._log = api, sessions, catalogue, log
        self._orders, self._fills, self._clock = orders, fills, clock

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        api = self._api
        refused, timestamp_s, after_id = await asyncio.gather(
            objection(self._catalogue, self._orders, market, terms),
            api.timestamp_s(),
            api.last_action_id(),
        )
        if refused:
            raise Refusal(refused.code, refused.reason)
        session_id, _ = await self._sessions.signer(timestamp_s)
        client_order_id = int(unique_id, 16) % _CLIENT_IDS
        place = {
            "session_id": session_id,
            "market_id": int(market.ref),
            "side": messages.SIDES[terms.action],
            "fill_mode": messages.POST_ONLY if terms.post_only else messages.FILL_MODES[terms.tif],
            "is_reduce_only": terms.reduce_only,
            "price": scaled(terms.limit_price, market.prices[0].tick),
            "size": scaled(terms.count, market.count_step),
            "client_order_id": client_order_id,
            "sender_account_id": api.account_id,  # if it is left out, Nord takes the wallet's first account
        }
        draft = _Draft(
            framed_hex=api.frame(timestamp_s, place_order=place).hex(),
            after_action_id=after_id,
            market=await self._catalogue.row(market.ref),
        )
        await api.throttle.take()
        return Prepared(str(client_order_id), market.ref, draft.model_dump_json(by_alias=True), self._clock())

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        draft = _Draft.model_validate_json(prepared.payload)
        action = messages.read_action(draft.framed)
        if (key := self._sessions.keys.at(action.current_timestamp)) is None:
            return Refused(Code.NEVER_SENT, "The account has no key in config.toml.")
        receipt = await self._post(draft.framed, key.sign(draft.framed))
        if failure := errors.failure_of(receipt, "trade_or_place"):
            return failure
        placed = receipt.trade_or_place
        filled_count = Decimal(sum(fill.size for fill in placed.fills)).scaleb(-draft.market.size_decimals)
        order = as_sent(action.place_order, draft.market, receipt.action_id, self._clock(), filled_count)
        if placed.HasField("posted"):
            order = replace(order, ref=str(placed.posted.order_id), status="open")
        self._fills.remember(receipt.action_id, order.ref)
        return Accepted(order)  # a receipt's fills have no ids, so they are booked from the trades

    async def find(self, prepared: Prepared) -> Accepted | Refused | None:
        for order in await self._orders.open():
            if order.identity == prepared.identity:
                return Accepted(order)
        draft = _Draft.model_validate_json(prepared.payload)
        # A log that is down settles nothing.
        logged = await or_none(self._log.search(draft.framed, draft.after_action_id))
        if isinstance(logged, str):
            cause = "Nord's log has every action up to when this one had become too old to run, and lacks it."
            return Refused(Code.VENUE_REFUSED, cause)
        found = await self._orders.made_by(logged) if logged else None
        return Accepted(found) if found else None

    async def cancel(self, order_ref: str) -> VenueOrder | None:
        if not has_rested(order_ref):
            return await self._orders.get(order_ref)
        # The receipt does not say how much had filled, and history may not yet. This read holds nothing up.
        receipt, before = await asyncio.gather(self._send_cancel(int(order_ref)), self._if_open(order_ref))
        failure = errors.failure_of(receipt, "cancel_order_result")
        if errors.error_in(receipt) == errors.ORDER_NOT_FOUND:
            return await self._orders.past(order_ref, urgent=True)
        if failure:
            raise Refusal(Code.VENUE_UNAVAILABLE, failure.reason)
        after = await or_none(self._orders.past(order_ref, urgent=True))
        if after and after.status != "open":
            return after
        return replace(known, status="canceled") if (known := before or after) else None

    async def _send_cancel(self, order_id: int) -> Any:
        api = self._api
        timestamp_s = await api.timestamp_s(urgent=True)
        session_id, key = await self._sessions.cancel_signer(timestamp_s)
        cancel = {"session_id": session_id, "order_id": order_id, "sender_account_id": api.account_id}
        framed = api.frame(timestamp_s, cancel_order_by_id=cancel)
        await api.throttle.take(urgent=True)
        return await self._post(framed, key.sign(framed))

    async def _if_open(self, order_ref: str) -> VenueOrder | None:
        orders = await or_none(self._orders.open(urgent=True)) or []
        return next((each for each in orders if each.ref == order_ref), None)

    async def _post(self, framed: bytes, signature: bytes) -> Any:
        answer = await self._api.post(framed, signature)
        if errors.error_in(answer) == errors.SESSION_NOT_FOUND:
            self._sessions.forget()
        return answer
