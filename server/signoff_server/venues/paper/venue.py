"""The paper venue. No call awaits, so each one is a single step and a single transaction."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

from signoff_server.core import records
from signoff_server.core.market import Book, Market
from signoff_server.core.records import Page, VenueOrder
from signoff_server.venues.paper import admission, funding, matching, overview, tape, timeline, wallets
from signoff_server.venues.paper.blotter import SimulatedVenue
from signoff_server.venues.paper.book import book_of, queue_positions
from signoff_server.venues.paper.file import PaperFile, refusing_if_unusable
from signoff_server.venues.paper.settings import PaperSettings
from signoff_server.venues.paper.state import Account, Listing, State
from signoff_server.venues.paper.world import World
from signoff_server.venues.protocol import Accepted, Capabilities, Prepared, Refused, Unknown
from signoff_shared.clock import Clock
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.money import ONE, ZERO, usd_price
from signoff_shared.orders import Side, Terms


class PaperVenue(SimulatedVenue):
    capabilities = Capabilities(
        protection="Nothing guards them. Simulated orders keep resting, and may fill, while Signoff is down.",
        simulated=True,
        shows_client_ids=True,
        poll_every_s=1.0,
    )

    def __init__(self, path: Path, settings: PaperSettings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        with refusing_if_unusable(path, World.noun):
            self._file = PaperFile(path)
            self._world: World | None = self._load()

    async def markets(self, query: records.MarketQuery) -> Page[Market]:
        with self._open() as world:
            return overview.markets(world, query)

    async def market(self, market_ref: str) -> Market:
        with self._open() as world:
            return world.market(world.listing(market_ref))

    async def book(self, market_ref: str) -> Book:
        with self._open() as world:
            return book_of(world, world.listing(market_ref))

    async def status(self) -> records.VenueStatus:
        with self._open() as world:
            return overview.status(world)

    async def open_interest(self) -> list[records.OpenInterest]:
        with self._open() as world:
            return overview.open_interest(world)

    async def power_prices(self) -> list[records.PowerPrice]:
        with self._open() as world:
            return overview.power_prices(world)

    async def candles(
        self, market_ref: str, resolution: records.Resolution, *, from_s: int | None, to_s: int, limit: int
    ) -> list[records.Candle]:
        with self._open() as world:
            length_s = records.RESOLUTION_S[resolution]
            return tape.candles(world, world.listing(market_ref), length_s, from_s or 0, to_s, limit)

    async def trades(self, market_ref: str, *, limit: int, cursor: str | None) -> Page[records.Trade]:
        with self._open() as world:
            return tape.trades(world, world.listing(market_ref), limit, cursor)

    async def balances(self) -> list[records.Balance]:
        with self._open() as world:
            return [world.spot_balance(), wallets.margin_balance(world)]

    async def margin(self) -> records.MarginState:
        with self._open() as world:
            return wallets.margin_state(world, funding.reserved_usd(world))

    async def funding_rates(
        self, market_ref: str, *, limit: int, cursor: str | None
    ) -> Page[records.FundingRate]:
        with self._open() as world:
            return world.file.funding_rates.newest(world.listing(market_ref).ref, limit, cursor)

    async def funding_payments(
        self, market_ref: str | None, *, since_ns: int, limit: int, cursor: str | None
    ) -> Page[records.FundingPayment]:
        with self._open() as world:
            ref = None if market_ref is None else world.listing(market_ref).ref
            return world.file.funding_payments.newest(ref, limit, cursor, since_ns)

    async def funding_totals(self) -> list[records.FundingTotals]:
        with self._open() as world:
            return funding.totals(world)

    async def unfilled_orders(self, since_ns: int) -> list[VenueOrder]:
        with self._open() as world:
            sent = [each for each in world.file.received.since(since_ns) if not world.is_withheld(each.seq)]
            orders = [world.file.order(each.order_ref) for each in sent if each.order_ref]
            return [
                world.report(it) for it in orders if it and it.status == "canceled" and not it.filled_count
            ]

    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        with self._open() as world:
            return admission.refusal(world, market.ref, terms)

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        return Prepared(unique_id, market.ref, terms.model_dump_json(), self._clock())

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        has_arrived = False
        try:
            with self._open() as world:
                has_arrived = True
                order = world.new_order(prepared)
                if not (refused := admission.refusal(world, order.market_ref, order.terms)):
                    matching.execute(world, order)
                    matching.liquidate_if_due(world)
                return world.answer(order, refused)
        except Refusal as refusal:
            return Unknown(refusal.cause) if has_arrived else Refused(Code.NEVER_SENT, refusal.cause)

    async def decrease(self, order_ref: str, market_ref: str, resting_count: Decimal) -> VenueOrder | None:
        """An RFQ cannot be taken back, so it stays as it is."""
        with self._open() as world:
            if (order := world.file.order(order_ref)) is None:
                return None
            listing = world.listing(order.market_ref)
            if order.status == "open" and resting_count < order.left and not listing.series.is_rfq:
                if resting_count > 0 and (malformed := admission.invalid_count(listing, resting_count)):
                    raise Refusal(malformed.code, malformed.reason)
                world.decrease(order, resting_count)
            return world.report(order)

    async def queue_positions(self, market_refs: list[str]) -> dict[str, Decimal]:
        with self._open() as world:
            return {
                world.ref("order", order.seq): ahead
                for market_ref in market_refs
                for order, ahead in queue_positions(world, world.listing(market_ref))
                if not world.is_withheld(order.seq)
            }

    async def move_price(self, market_ref: str, price: Decimal) -> None:
        with self._open(even_if_down=True) as world:
            listing = _still_trading(world, market_ref)
            if malformed := admission.invalid_price(listing, price):
                raise Refusal(malformed.code, f"{usd_price(price)} is not a price here. {malformed.reason}")
            timeline.move_price(world, listing, price)

    async def resolve_event(self, market_ref: str, outcome: Side) -> None:
        with self._open(even_if_down=True) as world:
            listing = _still_trading(world, market_ref)
            if listing.series.kind != "event":
                raise Refusal(
                    Code.INVALID_ARGUMENT,
                    f"{listing.ref} is not an event, so it has no outcome.",
                    hint="Choose an event, or move this market's price instead.",
                )
            timeline.end(world, listing, ONE if outcome == "yes" else ZERO)

    async def reset(self) -> None:
        with self._open(even_if_down=True) as world:
            world.start_afresh(self._new_account())

    async def close(self) -> None:
        self._world = None
        self._file.db.close()

    @contextmanager
    def _open(self, *, even_if_down: bool = False) -> Iterator[World]:
        """Catch up with the clock, and then let one call happen wholly or not at all."""
        with self._transaction() as world:
            timeline.catch_up(world, self._clock())
        if not even_if_down:
            world.refuse_if_down()
        with self._transaction() as world:
            yield world

    @contextmanager
    def _transaction(self) -> Iterator[World]:
        db = self._file.db
        try:
            world = self._world = self._world or self._load()
            seq_before = world.state.seq
            try:
                yield world
                if db.in_transaction or world.state.seq != seq_before:
                    self._file.commit(world.state)
            except BaseException as error:
                if db.in_transaction or not isinstance(error, Refusal):
                    self._world = None  # memory may be ahead of the file
                    db.rollback()
                raise
        except sqlite3.Error as error:
            raise Refusal(Code.VENUE_UNAVAILABLE, f"The paper venue cannot use its file: {error}.") from error

    def _load(self) -> World:
        now_ns = self._clock()
        state = self._file.state() or State(now_ns, now_ns, self._new_account())
        world = World(self._file, state, self._settings, max(now_ns, state.now_ns))
        if state.listings:
            timeline.resume(world)
        else:
            timeline.begin(world)
        self._file.commit(state)
        return world

    def _new_account(self) -> Account:
        return Account(self._settings.spot_usd, self._settings.margin_usd)


def _still_trading(world: World, market_ref: str) -> Listing:
    listing = world.listing(market_ref)
    if listing.ended_at_ns is not None:
        raise Refusal(Code.MARKET_CLOSED, f"{listing.ref} has already settled.")
    return listing
