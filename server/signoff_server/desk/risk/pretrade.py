"""Gather what the rules need to judge an order: from the venue, then, in a transaction, from the store."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from signoff_server.core.assessment import Assessment
from signoff_server.core.candidate import Candidate
from signoff_server.core.events import apart_from, exposure_usd
from signoff_server.core.exposure import Exposure, check_not_remainder, is_closing
from signoff_server.core.hours import hours_breach
from signoff_server.core.intent import Intent, as_closing, fix_terms
from signoff_server.core.limits import EventExposure, assess, event_buys
from signoff_server.core.market import Book, Market
from signoff_server.core.marks import Pricing, price_from
from signoff_server.core.payoff import PAYOFFS
from signoff_server.core.records import Balance, Position
from signoff_server.core.risk_state import RiskState
from signoff_server.core.warnings import Setting, find_warnings
from signoff_server.desk.context.account import Account, Reading
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.marketdata.instruments import listings, ref_of
from signoff_server.desk.marketdata.marks import note_book
from signoff_server.desk.risk.free_cash import free_cash_usd
from signoff_server.store.events import event_stakes, stakes_beside_orders_here
from signoff_server.store.exposure import commitments, holdings, peers, usual_notional_usd
from signoff_server.store.past_trades import latest_trades
from signoff_server.store.records import InstrumentRow
from signoff_server.store.tx import Tx
from signoff_shared.api.views import OrderWarning
from signoff_shared.codes import Code
from signoff_shared.errors import Refusal, or_none
from signoff_shared.money import ZERO
from signoff_shared.orders import Side, Terms

FIRST_PASS_WAIT_S = 4  # some clients give up on a call after 5 s


@dataclass(frozen=True)
class MarketSnapshot:
    """One market at the venue. What could not be read is `None`."""

    market: Market
    book: Book | None
    positions: Reading[list[Position]] | None
    pricing: Pricing | None
    read_lag_ns: int
    outage: Refusal | None = None  # the venue did not answer, so `market` may be old
    balances: Reading[list[Balance]] | None = None  # read only for an order in what is bought outright
    doubt: Refusal | None = None  # a corporate action is under way, so only a close may pass

    def mark(self, side: Side) -> Decimal | None:
        return self.pricing.bounds.on_side(side).exact_price if self.pricing else None

    def terms_for(self, intent: Intent, now_ns: int) -> Terms:
        if self.doubt:
            raise self.doubt
        if self.outage and intent.limit_price is None:  # else it would be told that the book is empty
            raise self.outage
        if intent.limit_price is None and (shut := hours_breach(self.market, "ioc", now_ns)):  # likewise
            raise shut
        if self.positions and intent.action == "sell":
            check_not_remainder(intent, self.market, self.positions.value)
        return fix_terms(intent, self.market, self.book)


async def read_markets(
    desk: Desk,
    account: Account,
    instrument_ids: list[int],
    *,
    fresh: bool = False,
    with_cash: bool = False,
    keeps: int = 1,
) -> dict[int, MarketSnapshot]:
    """All at once, and with one read of the positions. `keeps` is for those and the cash."""
    if not account.books.first_pass.is_set():  # else an automatic order at start-up would wait for a human
        with suppress(TimeoutError):
            await asyncio.wait_for(account.books.first_pass.wait(), FIRST_PASS_WAIT_S)
    refs = {instrument_id: await ref_of(desk, account, instrument_id) for instrument_id in instrument_ids}
    positions = asyncio.ensure_future(or_none(account.positions(fresh=fresh, keeps=keeps)))
    balances = None
    if with_cash and any(PAYOFFS[desk.instrument_names[each].kind].is_outright for each in refs):
        read_balances = account.shared("balances", account.venue.balances, fresh=fresh, keeps=keeps)
        balances = asyncio.ensure_future(or_none(read_balances))
    seen = await asyncio.gather(
        *(_read_market(desk, account, ref, positions, fresh) for ref in refs.values())
    )
    if balances:
        seen = [replace(each, balances=await balances) for each in seen]
    await listings(desk, account, [each.market for each in seen])  # so that its stored event is current
    return dict(zip(refs, seen, strict=True))


async def read_markets_for(desk: Desk, account: Account, intents: list[Intent]) -> dict[int, MarketSnapshot]:
    """Positions are kept for a moment, so a sale straight after its purchase may need them read again."""
    kept, known = account.last_positions(), desk.instrument_refs
    sold = {
        i.instrument_id for i in intents if i.action == "sell" and (account.name, i.instrument_id) in known
    }

    def has_bought_since(tx: Tx, asked_at_ns: int) -> bool:
        orders = (each for id_ in sold for each in commitments(tx, id_, asked_at_ns - 1))
        return any(order.action == "buy" and order.unseen_count for order in orders)

    if (
        sold
        and kept
        and desk.clock() - kept.asked_at_ns < account.capabilities.reads_keep_ns
        and await desk.store.read(lambda tx: has_bought_since(tx, kept.asked_at_ns))
    ):
        await or_none(account.positions(fresh=True))
    return await read_markets(desk, account, [intent.instrument_id for intent in intents], with_cash=True)


async def _read_market(
    desk: Desk,
    account: Account,
    ref: str,
    read_positions: asyncio.Future[Reading[list[Position]] | None],
    fresh: bool,
) -> MarketSnapshot:
    outages: list[Refusal] = []

    async def read_market() -> Market | Refusal:
        try:
            return await account.market(ref, fresh=fresh)
        except Refusal as refusal:
            outages.append(refusal)
            return (refusal.code is Code.VENUE_UNAVAILABLE and account.last_market(ref)) or refusal

    async def read_book() -> Book | None:
        try:
            return await account.book(ref, fresh=fresh)
        except Refusal as refusal:
            outages.extend([refusal] if refusal.code is Code.VENUE_UNAVAILABLE else [])
            return None

    market, book, positions = await asyncio.gather(read_market(), read_book(), read_positions)
    if isinstance(market, Refusal):
        raise market
    held, outage = positions.value if positions else [], next(iter(outages), None)
    pricing = None if outage and book is None else note_book(account, market, book, held, desk.clock())
    if pricing and market.is_shut(desk.clock()):
        book = _shut_book(pricing)
    return MarketSnapshot(
        market, book, positions, pricing, account.capabilities.read_lag_ns, outage, doubt=_doubt(account, ref)
    )


def _shut_book(pricing: Pricing) -> Book:
    """Nothing can fill, and a limit is checked against the mark."""
    return Book((), (), pricing.quoted_at_ns, venue_mark=pricing.mark.price if pricing.mark else None)


def last_snapshot(account: Account, ref: str, now_ns: int) -> MarketSnapshot | None:
    """Without asking the venue."""
    if (market := account.last_market(ref)) is None:
        return None
    book, pricing = account.last_book(ref), account.books.prices.get(ref)
    if pricing and market.is_shut(now_ns):
        book = _shut_book(pricing)
    elif book and pricing and book.as_of_ns > pricing.quoted_at_ns:  # an agent has read the book since
        pricing = price_from(book.quote(market), pricing.last_mark, None, market.kind)
    return MarketSnapshot(
        market,
        book,
        account.last_positions(),
        pricing,
        account.capabilities.read_lag_ns,
        doubt=_doubt(account, ref),
    )


def _doubt(account: Account, ref: str) -> Refusal | None:
    doubt = account.books.actions.doubts.get(ref)
    hint = "Try again later, and read its price and your position first. An operator can still close it."
    return Refusal(Code.MARKET_CLOSED, doubt.why, hint=hint) if doubt else None


class PretradeCheck:
    """Reads each thing from the store once, however many requests are judged in the transaction."""

    def __init__(self, tx: Tx) -> None:
        self._tx, self._now_ns = tx, tx.now_ns
        self._commitments = cache(lambda instrument_id, seen_ns: commitments(tx, instrument_id, seen_ns))
        self._holdings = cache(lambda instrument_id: holdings(tx, instrument_id))
        self._peers = cache(lambda instrument_id, price: peers(tx, instrument_id, price))
        self._trades = cache(lambda instrument_id, owner: latest_trades(tx, instrument_id, owner))
        self._own_stakes = cache(
            lambda instrument_id, owner: stakes_beside_orders_here(tx, instrument_id, owner)
        )
        self.stakes = cache(lambda instrument_id: event_stakes(tx, instrument_id))
        self.usual_notional_usd = cache(lambda agent: usual_notional_usd(tx, agent))

    def candidate(self, terms: Terms, snapshot: MarketSnapshot, request_id: int | None = None) -> Candidate:
        """`request_id` is the order's own, if it has one, so that it is not counted twice."""
        exposure = self.exposure(terms.instrument_id, snapshot, request_id, terms.replaces_order_id)
        free_usd = None
        if reading := snapshot.balances:
            account = self._tx.get(InstrumentRow, terms.instrument_id).account
            seen_ns, replaced = reading.asked_at_ns - snapshot.read_lag_ns, terms.replaces_order_id
            free_usd = free_cash_usd(self._tx, account, reading.value, seen_ns, request_id, replaced)
        return Candidate(terms, snapshot.book, exposure, snapshot.pricing, free_usd)

    def exposure(
        self,
        instrument_id: int,
        snapshot: MarketSnapshot,
        request_id: int | None,
        replaced_id: int | None = None,
    ) -> Exposure:
        reading, market = snapshot.positions, snapshot.market
        seen_ns = reading.asked_at_ns - snapshot.read_lag_ns if reading else self._now_ns
        return Exposure(
            market,
            [held for held in reading.value if held.market_ref == market.ref] if reading else None,
            self._holdings(instrument_id),
            [
                replace(other, open_count=ZERO) if other.order_id == (replaced_id or 0) else other
                for other in self._commitments(instrument_id, seen_ns)
                if request_id is None or other.request_id != request_id
            ],
        )

    def candidates(
        self, agent: str, intents: list[Intent], snapshots: dict[int, MarketSnapshot]
    ) -> list[Candidate]:
        """Fix the terms of what an agent asks for."""
        found: list[Candidate] = []
        for number, intent in enumerate(intents, 1):
            snapshot = snapshots[intent.instrument_id]
            try:
                candidate = self.candidate(snapshot.terms_for(intent, self._now_ns), snapshot)
            except Refusal as refusal:
                if len(intents) > 1:
                    refusal.cause = f"Order {number} of {len(intents)}: {refusal.cause}"
                raise
            if intent.closes_first and intent.action == "buy" and snapshot.market.payoff.has_two_sides:
                closing = replace(candidate, terms=as_closing(candidate.terms))
                exposure, terms = closing.exposure_after(agent, found), closing.terms
                if (
                    min(exposure.exit_count(agent, terms), exposure.free_to_sell(terms) or ZERO)
                    >= terms.count
                ):
                    candidate = closing
            found.append(candidate)
        return found

    def assess(
        self,
        desk: Desk,
        risk: RiskState,
        candidates: list[Candidate],
        request_id: int | None = None,
        *,
        may_park: bool,
    ) -> Assessment:
        """Against every limit. The stakes in an event are read only if the account has a cap on them."""
        events, replaced_ids = {}, [each.terms.replaces_order_id for each in candidates]
        for each in event_buys(candidates) if risk.account_limits.max_event_usd is not None else ():
            here, prices = each.terms.instrument_id, desk.account(risk.account).books.prices
            before_usd = exposure_usd(apart_from(self.stakes(here), request_id, replaced_ids), prices)
            events[here] = EventExposure(desk.instrument_names[here].event_ref or each.market.ref, before_usd)
        return assess(risk, candidates, events, may_park=may_park)

    def warnings(
        self,
        agent: str,
        candidates: list[Candidate],
        unchecked: list[str],
        request_id: int | None = None,
        marks_when_asked: list[Decimal | None] | None = None,
    ) -> list[OrderWarning]:
        legs, replaced_ids = [], [each.terms.replaces_order_id for each in candidates]
        for candidate, mark in zip(candidates, marks_when_asked or [None] * len(candidates), strict=True):
            terms, market, here = candidate.terms, candidate.market, candidate.terms.instrument_id
            peers = [peer for peer in self._peers(here, terms.limit_price) if peer.request_id != request_id]
            may_open = not is_closing(market, terms)  # else neither the past nor the event bears on it
            trades = self._trades(here, agent) if may_open else []
            stakes = self._own_stakes(here, agent) if may_open and market.payoff.has_two_sides else []
            past = trades, apart_from(stakes, request_id, replaced_ids)
            legs.append(
                (candidate, Setting(self._now_ns, agent, peers, self.usual_notional_usd(agent), mark, *past))
            )
        return find_warnings(legs, unchecked)
