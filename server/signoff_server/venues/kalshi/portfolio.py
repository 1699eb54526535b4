"""The account's positions, fills and settlements."""

from decimal import Decimal

from signoff_server.core.records import Fill, Payment, Position, Settlement, VenueOrder
from signoff_server.venues.kalshi import replies
from signoff_server.venues.kalshi.api import Api
from signoff_server.venues.kalshi.cash import RECENT_NS, Cash
from signoff_server.venues.kalshi.catalogue import RESULT_PRICES, Catalogue
from signoff_server.venues.protocol import if_found
from signoff_server.venues.remote.cache import Cache
from signoff_server.venues.remote.lenient import OddPositions
from signoff_shared.clock import SECOND_NS, Clock, ns_of
from signoff_shared.money import CENT, MICRO, ONE, ZERO
from signoff_shared.orders import Action, Side, is_long, on_side

_WORDINGS: dict[replies.BookSide, tuple[tuple[Side, Action], tuple[Side, Action]]] = {
    "bid": (("yes", "buy"), ("no", "sell")),
    "ask": (("no", "buy"), ("yes", "sell")),
}


def wording(record: replies.Directed) -> tuple[Side, Action]:
    """`book_side` alone gives the direction. The deprecated fields only choose between its two wordings."""
    opening, closing = _WORDINGS[record.book_side]
    return closing if (record.side, record.action) == closing else opening


def min_ts(since_ns: int) -> int:
    """Kalshi's filter is "after", in whole seconds."""
    return max(since_ns // SECOND_NS - 1, 0)


class Portfolio:
    def __init__(self, api: Api, catalogue: Catalogue, cash: Cash, clock: Clock) -> None:
        self._api, self._catalogue, self._cash = api, catalogue, cash
        self._held = Cache[list[Position]](clock, RECENT_NS, most=1)
        self._last_held: list[Position] = []
        self.odd_positions = OddPositions("Kalshi")
        self.settlement_fees: dict[str, Payment] = {}  # of those that `settlements` has read

    async def positions(self) -> list[Position]:
        pages = self._api.pages(replies.Positions, "/portfolio/positions", count_filter="position")
        lists = [page.rows async for page in pages]
        self.odd_positions.note([each for rows in lists for each in rows.odd])
        held = {each.ticker: each for rows in lists for each in rows}
        self._last_held = [_position(each) for each in held.values() if each.position_fp]
        return self._held.put("all", self._last_held)

    def needed_by_usd(self, resting: list[VenueOrder]) -> Decimal:
        """What these would cost if they all filled. Contracts that close a position cost nothing."""
        needed_usd = ZERO
        closable = {(each.market_ref, each.side == "no"): each.count for each in self._last_held}
        for order in resting:
            is_bid, count = is_long(order.side, order.action), order.count - order.filled_count
            closed = min(count, closable.get((order.market_ref, is_bid), ZERO))
            if closed:
                closable[order.market_ref, is_bid] -= closed
            price = order.limit_price if order.action == "buy" else ONE - order.limit_price
            needed_usd += (count - closed) * price if order.status == "open" else ZERO
        return needed_usd

    async def recent_count(self, ticker: str, side: Side) -> Decimal:
        held = await self._held.get_or_read("all", self.positions)
        return sum((each.count for each in held if (each.market_ref, each.side) == (ticker, side)), ZERO)

    async def fills(self, since_ns: int) -> list[Fill]:
        pages = self._api.pages(replies.Fills, "/portfolio/fills", min_ts=min_ts(since_ns))
        fills = {each.fill_id: _fill(each) async for page in pages for each in page.rows}
        recent = [fill for fill in fills.values() if fill.at_ns >= since_ns]
        recent.sort(key=lambda fill: (fill.at_ns, fill.ref))
        if recent:
            self._cash.note("fill", recent[-1].ref)
        return recent

    async def settlements(self, since_ns: int) -> list[Settlement]:
        found = []
        pages = self._api.pages(replies.Settlements, "/portfolio/settlements", min_ts=min_ts(since_ns))
        async for page in pages:
            for each in page.rows:
                at_ns = ns_of(each.settled_time)
                if at_ns >= since_ns and (price := await self._settled_price(each)) is not None:
                    found.append(Settlement(each.ticker, price, at_ns))
                    if fee_usd := _rounded_off_usd(each, price):
                        ref = f"settlement:{each.ticker}"
                        self.settlement_fees[ref] = Payment(ref, "fee", -fee_usd, at_ns, each.ticker)
        found.sort(key=lambda settlement: settlement.at_ns)
        if found:
            self._cash.note("settlement", found[-1])
        return found

    async def _settled_price(self, settlement: replies.Settlement) -> Decimal | None:
        """A market can settle at any price. The market has it exactly, and the settlement in whole cents."""
        if settlement.market_result in RESULT_PRICES:
            return RESULT_PRICES[settlement.market_result]
        market = await if_found(self._catalogue.market(settlement.ticker))
        exact = market.settled_price if market else None
        return settlement.value * CENT if exact is None and settlement.value is not None else exact


def _rounded_off_usd(settlement: replies.Settlement, price: Decimal) -> Decimal:
    """Kalshi pays whole cents, and keeps the rest as a fee. The row's `fee_cost` is that of the fills."""
    if settlement.yes_count_fp is None or settlement.no_count_fp is None or settlement.revenue is None:
        return ZERO
    count = settlement.yes_count_fp - settlement.no_count_fp
    kept_usd = abs(count) * on_side(price, "yes" if count > 0 else "no") - settlement.revenue * CENT
    return kept_usd if 0 < kept_usd < CENT else ZERO


def _position(held: replies.Position) -> Position:
    count, cost_usd = abs(held.position_fp), held.market_exposure_dollars
    average_price = None if cost_usd is None else (cost_usd / count).quantize(MICRO)
    return Position(held.ticker, "yes" if held.position_fp > 0 else "no", count, average_price)


def _fill(fill: replies.Fill) -> Fill:
    side, action = wording(fill)
    return Fill(
        ref=fill.fill_id,
        order_ref=fill.order_id,
        market_ref=fill.ticker,
        side=side,
        action=action,
        count=fill.count_fp,
        price=on_side(fill.yes_price_dollars, side),
        fee_usd=fill.fee_cost,
        is_maker=fill.is_taker is False,
        at_ns=ns_of(fill.created_time),
    )
