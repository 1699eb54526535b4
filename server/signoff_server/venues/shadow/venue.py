"""A paper account on real prices. Of the real venue it uses only the public reads."""

import asyncio
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path

from signoff_server.core import records
from signoff_server.core.market import Book, Market
from signoff_server.core.records import VenueOrder
from signoff_server.venues.paper.blotter import SimulatedVenue
from signoff_server.venues.protocol import Accepted, Capabilities, Prepared, Refused, Unknown, Venue
from signoff_server.venues.shadow import matching
from signoff_server.venues.shadow.ledger import Ledger, Storage
from signoff_server.venues.shadow.poller import Poller
from signoff_shared.clock import SECOND_NS, Clock, exact_span
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal
from signoff_shared.orders import Side, Terms, can_rest

SEND_WAITS_S, CANCEL_WAITS_S = 10, 2
_OPTIONAL_PUBLIC_READS = ("candles", "trades", "market_by_alias", "checkup", "quotes", "pin_outcomes")


def _protection(order_expiry_s: int | None) -> str:
    guard = f"Each ends after {exact_span(order_expiry_s)}" if order_expiry_s else "Nothing guards them"
    return f"{guard}. They are on paper, and real trades made while Signoff is down may fill them."


class ShadowVenue(SimulatedVenue):
    def __init__(self, public: Venue, path: Path, clock: Clock, *, order_expiry_s: int | None = None) -> None:
        real = public.capabilities
        self.capabilities = Capabilities(
            protection=_protection(order_expiry_s),
            nets_yes_against_no=real.nets_yes_against_no,
            reads_keep_ns=real.reads_keep_ns,
            shows_client_ids=True,
            poll_every_s=real.poll_every_s,
        )
        self._public, self._clock, self._order_expiry_s = public, clock, order_expiry_s
        self._storage = Storage(path, clock, nets_yes_against_no=real.nets_yes_against_no)
        self._poller, self.markets = Poller(public, self._storage, clock), public.markets
        for name in _OPTIONAL_PUBLIC_READS:  # it has each just when the real venue does
            if hasattr(public, name):
                setattr(self, name, getattr(public, name))

    async def market(self, market_ref: str) -> Market:
        market = await self._public.market(market_ref)
        if market.settled_price is not None:
            self._poller.poll_soon(market.ref)
        return market

    async def book(self, market_ref: str) -> Book:
        with self._open() as ledger:
            footprint = ledger.file.footprint(market_ref)
        return matching.unused(await self._public.book(market_ref), footprint)

    async def status(self) -> records.VenueStatus:
        with self._open():
            pass
        return await self._public.status()

    async def balances(self) -> list[records.Balance]:
        with await self._caught_up() as ledger:
            return [ledger.spot_balance()]

    async def queue_positions(self, market_refs: list[str]) -> dict[str, Decimal]:
        books = await asyncio.gather(*map(self.book, market_refs))
        with await self._caught_up() as ledger:
            return {
                ledger.ref("order", order.seq): ahead
                for market_ref, book in zip(market_refs, books, strict=True)
                for order, ahead in matching.queue_positions(book, ledger.orders_in(market_ref))
            }

    async def would_refuse(self, market: Market, terms: Terms) -> Refused | None:
        book = await self._public.book(market.ref) if market.state == "trading" else None
        with self._open() as ledger:
            return matching.refusal(ledger, market, book, terms)

    async def prepare(self, market: Market, terms: Terms, unique_id: str) -> Prepared:
        now_ns = self._clock()
        ends_s = [terms.good_till_s] if terms.good_till_s else []
        if self._order_expiry_s and can_rest(terms.tif):
            ends_s.append(now_ns // SECOND_NS + self._order_expiry_s)
        if terms.tif == "day" and (day := market.trading_day(now_ns)):
            ends_s.append(day.shuts_at_ns // SECOND_NS)
        terms = terms.model_copy(update={"good_till_s": min(ends_s, default=None)})
        return Prepared(unique_id, market.ref, terms.model_dump_json(), now_ns)

    async def send(self, prepared: Prepared) -> Accepted | Refused | Unknown:
        """Whatever fails, the file is as it was, so the order is provably not placed."""
        try:
            async with asyncio.timeout(SEND_WAITS_S):
                if troubles := (await self.status()).failing:  # a paused venue still shows its books
                    return Refused(Code.MARKET_CLOSED, " ".join(troubles))
                async with self._poller.fresh(prepared.market_ref) as seen:
                    with self._open() as ledger:
                        order = ledger.new_order(replace(prepared, market_ref=seen.market.ref))
                        refused = matching.refusal(ledger, seen.market, seen.book, order.terms)
                        if seen.book and not refused:
                            matching.execute(ledger, seen.market, seen.book, order)
                        return ledger.answer(order, refused)
        except Refusal as refusal:
            return Refused(Code.NEVER_SENT, refusal.cause)
        except TimeoutError:
            return Refused(Code.NEVER_SENT, f"The real book could not be read in {SEND_WAITS_S} s.")

    async def decrease(self, order_ref: str, market_ref: str, resting_count: Decimal) -> VenueOrder | None:
        """It cannot dodge a fill that has happened. Nor does it wait long for a venue that is down."""
        with suppress(Refusal, TimeoutError):
            async with asyncio.timeout(CANCEL_WAITS_S):
                await self._poller.poll(market_ref, unless_within_ns=SECOND_NS // 10)
        with self._open() as ledger:
            if (order := ledger.file.order(order_ref)) is None:
                return None
            if order.status == "open" and resting_count < order.left:
                ledger.decrease(order, resting_count)
            return ledger.report(order)

    async def move_price(self, market_ref: str, price: Decimal) -> None:
        raise _it_is_real("prices")

    async def resolve_event(self, market_ref: str, outcome: Side) -> None:
        raise _it_is_real("outcomes")

    async def reset(self) -> None:
        with self._open(even_if_down=True) as ledger:
            ledger.reset()

    async def close(self) -> None:
        self._storage.close()
        await self._public.close()

    def _open(self, *, even_if_down: bool = False) -> AbstractContextManager[Ledger]:
        return self._storage.open(even_if_down=even_if_down)

    async def _caught_up(self) -> AbstractContextManager[Ledger]:
        await self._poller.catch_up()
        return self._open()


def _it_is_real(what: str) -> Refusal:
    hint = 'Use an account with venue = "paper", where all is simulated.'
    return Refusal(Code.NOT_SUPPORTED, f"This account's {what} are the real venue's.", hint=hint)
