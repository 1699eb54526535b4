"""The account's orders and fills. ParlayX has fills only by order, so each order is watched until it ends."""

from collections.abc import AsyncIterator
from contextlib import suppress
from decimal import Decimal

from pydantic import ValidationError

from signoff_server.core.records import Fill, VenueOrder
from signoff_server.venues.parlayx.api import Api
from signoff_server.venues.parlayx.catalogue import Catalogue
from signoff_server.venues.parlayx.file import AccountFile
from signoff_server.venues.parlayx.rows import FillRow, Row, explains, fill_of, row_of
from signoff_server.venues.parlayx.settings import Exchange
from signoff_shared.clock import DAY_NS, MINUTE_NS, SECOND_NS, Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ONE, ZERO
from signoff_shared.orders import Action, OrderStatus, Side, Terms

_PAGE_SIZE = 50
_LISTED_LATE_NS = 2 * MINUTE_NS
_FILLS_AWAITED_NS = DAY_NS
_UNTOLD_FILLS_EVERY_NS = 30 * SECOND_NS
_FILTERS: dict[Exchange, str] = {"kalshi": "ticker", "prophetx": "strike_id"}
_STATUSES: dict[str, OrderStatus] = {"FILLED": "filled", "CANCELLED": "canceled", "REJECTED": "canceled"}


class History:
    def __init__(
        self, exchange: Exchange, api: Api, catalogue: Catalogue, file: AccountFile, clock: Clock
    ) -> None:
        self._exchange, self._api, self._catalogue = exchange, api, catalogue
        self._file, self._clock = file, clock
        self.held: dict[str, Decimal] = {}  # by token, as last read: a change there hints at a fill

    async def rows(
        self, *, status: str | None = None, token: str | None = None, from_ns: int = 0
    ) -> AsyncIterator[Row]:
        """Newest first."""
        narrowed, listed = {_FILTERS.get(self._exchange, "token_id"): token}, self._api.exchange.list_orders
        async for page in self._api.pages(listed, **narrowed, status=status, page_size=_PAGE_SIZE):
            rows = [row_of(view) for view in page.orders]
            for row in rows:
                if row.created_at_ns >= from_ns:
                    yield row
            if rows and rows[-1].created_at_ns < from_ns:
                return

    async def row(self, order_ref: str, *, urgent: bool = False) -> Row | None:
        try:
            with self._api.refusing():
                exchange = self._api.urgent_exchange if urgent else self._api.exchange
                return row_of(await exchange.get_order(order_ref))
        except ValidationError:
            return None  # which does not say that it has ended
        except Refusal as refusal:
            if refusal.code is not Code.NOT_FOUND:
                raise
            return None

    async def open_orders(self) -> list[VenueOrder]:
        rows = {row.ref: row async for row in self.rows(status="OPEN")}
        return [order for row in rows.values() if (order := await self.order_of(row))]

    async def resting(self) -> list[VenueOrder]:
        """As `open_orders`, but with no call while every order that was seen has ended."""
        return await self.open_orders() if self._file.watched() else []

    async def unfilled_orders(self, since_ns: int) -> list[VenueOrder]:
        rows = [row async for row in self.rows(from_ns=since_ns) if row.status == "CANCELLED"]
        return [order for row in rows if (order := await self.order_of(row)) and not order.filled_count]

    async def order_of(self, row: Row) -> VenueOrder | None:
        """`None` for somebody else's market order in flight, whose size and price ParlayX does not show."""
        with suppress(Refusal):  # a full disk must not keep a cancel from being confirmed
            self._file.watch(row.ref)
        status, filled_count = _STATUSES.get(row.status, "open"), row.filled_count
        send = self._file.send_of(row.ref)
        sent = Terms.model_validate_json(send.terms) if send else None
        fills = await self._fills_of(row) if filled_count is None or not (sent or row.price) else []
        if filled_count is None:
            filled_count = sum((fill.count for fill in fills), ZERO)
            status = status if explains(fills, row) else "open"
        if sent is None and row.price is None and status == "open":
            return None
        worst = (max if row.is_buy else min)((fill.price for fill in fills), default=ZERO)
        market_ref, side, action, price = await self._in_our_terms(row.token, row.is_buy, row.price or worst)
        return VenueOrder(
            ref=row.ref,
            identity=send.identity if send else row.client_id if row.client_id != row.ref else None,
            market_ref=market_ref,
            side=side,
            action=action,
            limit_price=sent.limit_price if sent and row.price is None else price,
            tif=sent.tif if sent else row.tif,
            count=row.count or (sent.count if sent else filled_count),
            filled_count=filled_count,
            status=status,
            created_at_ns=row.created_at_ns,
        )

    async def fills(self, since_ns: int) -> list[Fill]:
        scanned_to_ns = self._file.scanned_to_ns()
        from_ns = since_ns if scanned_to_ns is None else scanned_to_ns - _LISTED_LATE_NS
        rows = recent = {row.ref: row async for row in self.rows(from_ns=from_ns)}
        if self._file.watched() - rows.keys():
            rows = {row.ref: row async for row in self.rows(status="OPEN")} | recent
        for ref in self._file.watched() - rows.keys():
            if row := await self.row(ref):
                rows[ref] = row
        for row in reversed(rows.values()):
            self._file.watch(row.ref)
            await self._fills_of(row)
        newest_ns = max((row.created_at_ns for row in recent.values()), default=0)
        if newest_ns > (scanned_to_ns or 0):
            self._file.keep_scan(newest_ns)
        return [
            await self._fill(FillRow.model_validate_json(each)) for each in self._file.fills_since(since_ns)
        ]

    async def fills_in(self, row: Row) -> tuple[Fill, ...]:
        return tuple([await self._fill(each) for each in await self._fills_of(row)])

    async def _fills_of(self, row: Row) -> list[FillRow]:
        """They are read again only when the order has changed."""
        is_untold = row.filled_count is None and row.filled_usd is None
        state = f"{row.status} {row.filled_count} {row.filled_usd}"
        if is_untold and not row.has_ended:
            state += (
                f" {row.updated_at_ns} {self.held.get(row.token)} {self._clock() // _UNTOLD_FILLS_EVERY_NS}"
            )
        if self._file.read_as(row.ref) == state:
            return [FillRow.model_validate_json(each) for each in self._file.fills_of(row.ref)]
        fills = []
        if is_untold or not explains([], row):
            with self._api.refusing():
                fills = [
                    fill_of(view, row) for view in (await self._api.exchange.get_order_fills(row.ref)).fills
                ]
        is_whole = explains(fills, row)
        is_done = row.has_ended and (is_whole or self._clock() - row.updated_at_ns > _FILLS_AWAITED_NS)
        kept = [(fill.ref, fill.at_ns, fill.model_dump_json()) for fill in fills]
        self._file.keep_fills(row.ref, kept, state if is_whole else None, is_done)
        return fills

    async def _fill(self, row: FillRow) -> Fill:
        market_ref, side, action, price = await self._in_our_terms(row.token, row.is_buy, row.price)
        return Fill(
            row.ref,
            row.order_ref,
            market_ref,
            side,
            action,
            row.count,
            price,
            row.fee_usd,
            row.is_maker,
            row.at_ns,
        )

    async def _in_our_terms(
        self, token: str, is_buy: bool, price: Decimal
    ) -> tuple[str, Side, Action, Decimal]:
        listing = await self._catalogue.listing_of(token)
        if self._exchange == "kalshi":
            return (token, "yes", "buy", price) if is_buy else (token, "no", "buy", ONE - price)
        return listing.ref, listing.side_of(token), "buy" if is_buy else "sell", price
