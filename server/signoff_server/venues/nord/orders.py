"""The account's orders, under refs that can be worked out again after a restart.

An order that rested has Nord's order id. One that ended at once has no id in its receipt or its trades, so it
is named for the action that made it: "action-123".
"""

from collections.abc import AsyncIterator
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pydantic import RootModel

from signoff_server.core.records import VenueOrder
from signoff_server.venues.nord import messages
from signoff_server.venues.nord.api import Api, rfc3339
from signoff_server.venues.nord.catalogue import Catalogue
from signoff_server.venues.nord.log import ActionLog, Logged
from signoff_server.venues.nord.rows import BookSide, MarketRow, OpenOrder, Paged, PastOrder, TradeRow
from signoff_server.venues.remote.lenient import OrNone
from signoff_shared.clock import MINUTE_NS, Clock, ns_of
from signoff_shared.money import ZERO
from signoff_shared.orders import Action, OrderStatus, TimeInForce

ACTIONS: dict[BookSide, Action] = {"bid": "buy", "ask": "sell"}
HISTORY_PAGES = 20

_BY_ACTION = "action-"
_TIFS: dict[str, TimeInForce] = {"Limit": "gtc", "PostOnly": "gtc", "FillOrKill": "fok"}
_SENT_TIFS = {number: tif for tif, number in messages.FILL_MODES.items()}


def action_ref(action_id: int) -> str:
    return f"{_BY_ACTION}{action_id}"


def has_rested(order_ref: str) -> bool:
    return not order_ref.startswith(_BY_ACTION)


def as_sent(place: Any, market: MarketRow, action_id: int, at_ns: int, filled_count: Decimal) -> VenueOrder:
    """The order of a `PlaceOrder` message, if none of it rested."""
    count = Decimal(place.size).scaleb(-market.size_decimals)
    return VenueOrder(
        ref=action_ref(action_id),
        identity=str(place.client_order_id) if place.HasField("client_order_id") else None,
        market_ref=str(place.market_id),
        side="yes",
        action="buy" if place.side == messages.SIDES["buy"] else "sell",
        limit_price=Decimal(place.price).scaleb(-market.price_decimals),
        tif=_SENT_TIFS.get(place.fill_mode, "gtc"),
        count=count,
        filled_count=filled_count,
        status="filled" if filled_count >= count else "canceled",
        created_at_ns=at_ns,
    )


class Orders:
    def __init__(self, api: Api, catalogue: Catalogue, log: ActionLog, clock: Clock) -> None:
        self._api, self._catalogue, self._log, self._clock = api, catalogue, log, clock

    async def open(self, *, urgent: bool = False) -> list[VenueOrder]:
        return [_resting(row, self._clock()) for row in (await self._api.account(urgent=urgent)).orders]

    async def get(self, order_ref: str) -> VenueOrder | None:
        if has_rested(order_ref):
            resting = next((order for order in await self.open() if order.ref == order_ref), None)
            return resting or await self.past(order_ref)
        logged = await self._log.entry(int(order_ref.removeprefix(_BY_ACTION)))
        order = await self.made_by(logged) if logged else None
        return order if order and order.ref == order_ref else None

    async def past(self, order_ref: str, *, urgent: bool = False) -> VenueOrder | None:
        """From history, which lags. A record that cannot be read says nothing."""
        found = await self._api.find(RootModel[OrNone[PastOrder]], f"/order/{int(order_ref)}", urgent=urgent)
        row = found.root if found else None
        return _recorded(row) if row and row.trader_id == self._api.account_id else None

    async def unfilled(self, since_ns: int) -> list[VenueOrder]:
        found: list[VenueOrder] = []
        async for page in self._api.pages(Paged[PastOrder], f"/account/{self._api.account_id}/orders"):
            if not (recent := [order for order in map(_recorded, page) if order.created_at_ns >= since_ns]):
                break
            found += [order for order in recent if order.status == "canceled" and not order.filled_count]
        return found

    async def made_by(self, logged: Logged) -> VenueOrder | None:
        """The order that one of the account's actions placed. `None` until the reads show it."""
        place = logged.action.place_order if is_plain_order(logged) else None
        if place is None or not await self._catalogue.is_listed(str(place.market_id)):
            return None
        market = await self._catalogue.row(str(place.market_id))
        order = as_sent(place, market, logged.action_id, logged.at_ns, await self._taken_by(logged))
        if order.tif != "gtc" or order.status == "filled":
            return order if order.filled_count else None  # with no fill it would have been refused
        if order.identity is None:
            return None
        found = next((each for each in await self.open() if each.identity == order.identity), None)
        found = found or await self._in_history(place.client_order_id, logged.at_ns)
        if found is None:
            return None
        filled_count = max(found.filled_count, order.filled_count)
        return replace(found, count=order.count, filled_count=filled_count, created_at_ns=logged.at_ns)

    def trades(self, role: str, since_ns: int, until_ns: int | None = None) -> AsyncIterator[TradeRow]:
        """`role` is "taker" or "maker"."""
        query = {
            f"{role}Id": self._api.account_id,
            "since": rfc3339(since_ns),
            "until": None if until_ns is None else rfc3339(until_ns),
        }
        return self._api.rows(Paged[TradeRow], "/trades", **query)

    async def _taken_by(self, logged: Logged) -> Decimal:
        around = self.trades("taker", logged.at_ns - MINUTE_NS, logged.at_ns + MINUTE_NS)
        sizes = {
            trade.trade_id: trade.base_size async for trade in around if trade.action_id == logged.action_id
        }
        return sum(sizes.values(), ZERO)

    async def _in_history(self, client_order_id: int, at_ns: int) -> VenueOrder | None:
        """No route takes a client id. Another program may reuse its own, so the time must match too."""
        pages_left = HISTORY_PAGES
        async for page in self._api.pages(Paged[PastOrder], f"/account/{self._api.account_id}/orders"):
            for row in page:
                if row.client_order_id == client_order_id and abs(ns_of(row.added_at) - at_ns) < MINUTE_NS:
                    return _recorded(row)
            if not (pages_left := pages_left - 1):
                break
        return None


def is_plain_order(logged: Logged) -> bool:
    """With a size and a price, as Signoff's are. An outside one may be sized in dollars, or batched."""
    return bool(logged.action and logged.action.place_order.size and logged.action.place_order.price)


def _identity(client_order_id: int | None) -> str | None:
    return None if client_order_id is None else str(client_order_id)


def _resting(row: OpenOrder, now_ns: int) -> VenueOrder:
    return VenueOrder(
        ref=str(row.order_id),
        identity=_identity(row.client_order_id),
        market_ref=str(row.market_id),
        side="yes",
        action=ACTIONS[row.side],
        limit_price=row.price,
        tif="gtc",
        count=row.original_order_size,
        filled_count=row.original_order_size - row.size,
        status="open",
        created_at_ns=now_ns,  # this list has no times, so it is when the order was first seen
    )


def _recorded(row: PastOrder) -> VenueOrder:
    count, reason = row.original_size_limit or row.placed_size, row.finalization_reason
    filled_count = count if (reason or "").casefold() == "filled" else row.filled_size or ZERO
    status: OrderStatus = "open" if reason is None else "filled" if filled_count >= count else "canceled"
    return VenueOrder(
        ref=str(row.order_id),
        identity=_identity(row.client_order_id),
        market_ref=str(row.market_id),
        side="yes",
        action=ACTIONS[row.side],
        limit_price=row.placed_price,
        tif=_TIFS.get(row.fill_mode, "ioc"),
        count=count,
        filled_count=filled_count,
        status=status,
        created_at_ns=ns_of(row.added_at),
    )
