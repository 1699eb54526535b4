"""Positions, settlements and cash."""

from decimal import Decimal
from typing import Any

from signoff_server.core.records import Balance, Position, Settlement
from signoff_server.venues.parlayx.api import Api
from signoff_server.venues.parlayx.catalogue import Catalogue
from signoff_server.venues.parlayx.history import History
from signoff_server.venues.parlayx.listings import exact
from signoff_server.venues.parlayx.settings import Exchange
from signoff_server.venues.remote.lenient import OddPositions
from signoff_shared.clock import Clock
from signoff_shared.money import MICRO, ONE, ZERO
from signoff_shared.orders import Side, on_side


class Holdings:
    def __init__(
        self, exchange: Exchange, api: Api, catalogue: Catalogue, history: History, clock: Clock
    ) -> None:
        self._exchange, self._api, self._clock = exchange, api, clock
        self._catalogue, self._history = catalogue, history
        self._settled: dict[str, Settlement] = {}
        self._won_usd: Decimal | None = None  # by settled positions that are still held; None until read
        self._awaits_result = False  # a market has resolved, and ParlayX does not say how
        self.odd_positions = OddPositions("ParlayX")

    async def positions(self) -> list[Position]:
        with self._api.refusing():
            rows = (await self._api.exchange.list_positions()).positions
        self._history.held = dict(map(self._size_of, rows))
        self.odd_positions.note(list(rows.odd))
        positions, resolved = [], []
        for row in rows:
            token, size = self._size_of(row)
            listing = await self._catalogue.listing_of(token)
            side = listing.side_of(token)
            cost, mark = (
                None if text is None else on_side(Decimal(text), side)
                for text in (row.average_price, row.mark)
            )
            if is_resolved := getattr(row, "redeemable", False):
                resolved.append((listing.ref, side, size))
            if is_resolved and mark is not None and mark in (ZERO, ONE):
                self._settled.setdefault(listing.ref, Settlement(listing.ref, mark, self._clock()))
            elif size:
                # To be short of one outcome is to hold the other.
                held: Side = side if size > 0 else "no" if side == "yes" else "yes"
                cost, mark = (None if price is None else on_side(price, held) for price in (cost, mark))
                positions.append(Position(listing.ref, held, abs(size), cost, mark))
        self._awaits_result = any(ref not in self._settled for ref, _, _ in resolved)
        self._won_usd = sum(
            (
                size * on_side(self._settled[ref].price, side)
                for ref, side, size in resolved
                if ref in self._settled
            ),
            ZERO,
        )
        return [position for position in positions if position.market_ref not in self._settled]

    async def settlements(self, since_ns: int) -> list[Settlement]:
        """ParlayX has no list of them. One shows only as a redeemable position worth $1 or nothing.

        Limitless gives no mark once a market stops trading, so there such a position stays, without a price.
        """
        if self._exchange in ("polymarket", "limitless"):
            await self.positions()
        return [each for each in self._settled.values() if each.at_ns >= since_ns]

    async def balances(self) -> list[Balance]:
        if self._won_usd is None and self._exchange in ("polymarket", "limitless"):
            await self.positions()
        won_usd = self._won_usd or ZERO
        with self._api.refusing():
            cash = await self._api.exchange.get_balance()
        available_usd = exact(cash.available)
        if self._exchange == "polymarket":
            unconverted_usd, claimable_usd = exact(cash.unconverted), exact(cash.claimable)
            held_usd = exact(cash.total) - available_usd - unconverted_usd - claimable_usd
            if self._awaits_result:  # what it is worth is claimable, and is still counted as a position
                claimable_usd = min(claimable_usd, won_usd)
            return [Balance("spot", available_usd, held_usd, claimable_usd, unconverted_usd)]
        held_usd = await self._held_for_orders_usd()
        if self._exchange == "limitless":  # its `available` ignores resting orders, and its `total` winnings
            elsewhere_usd = exact(cash.total) - available_usd
            held_usd = min(held_usd, available_usd)
            return [Balance("spot", available_usd - held_usd, held_usd, won_usd, elsewhere_usd)]
        return [Balance("spot", available_usd, held_usd)]

    async def _held_for_orders_usd(self) -> Decimal:
        """On Kalshi an order that closes a position holds no cash."""
        held_usd, cover = ZERO, dict(self._history.held) if self._exchange == "kalshi" else {}
        for order in await self._history.resting():
            count, sign = order.count - order.filled_count, 1 if order.side == "no" else -1
            closing = min(count, max(sign * cover.get(order.market_ref, ZERO), ZERO))
            cover[order.market_ref] = cover.get(order.market_ref, ZERO) - sign * closing
            held_usd += (count - closing) * order.limit_price if order.action == "buy" else ZERO
        return held_usd.quantize(MICRO)

    def _size_of(self, row: Any) -> tuple[str, Decimal]:
        if self._exchange == "kalshi":
            return row.ticker, Decimal(row.contracts)
        return row.strike_id if self._exchange == "prophetx" else row.token_id, Decimal(row.size)
