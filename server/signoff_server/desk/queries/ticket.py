"""Everything that an operator needs to answer "should I say yes?"."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from signoff_server.core import spot_wording
from signoff_server.core import ticket_wording as wording
from signoff_server.core.assessment import LegValue
from signoff_server.core.candidate import Candidate
from signoff_server.core.exit_wording import entry_triggers
from signoff_server.core.hours import hours_facts
from signoff_server.core.market import Book
from signoff_server.core.valuation import MarginPreview, stakes
from signoff_server.desk.approval.market_names import correct_names
from signoff_server.desk.approval.new_request import draft_request
from signoff_server.desk.approval.recheck import (
    endorsements,
    lapsed_at_the_close,
    protection_of,
    read_leg_markets,
    recheck_request,
)
from signoff_server.desk.approval.stage import preview_margin, venue_objection
from signoff_server.desk.context.account import Account
from signoff_server.desk.context.desk import Desk
from signoff_server.desk.context.requests import find_request
from signoff_server.desk.context.views import order_view, request_view
from signoff_server.desk.marketdata.markets import venue_with
from signoff_server.desk.queries.ticket_context import context_of, record_of
from signoff_server.desk.risk.pretrade import MarketSnapshot
from signoff_server.store.records import InstrumentRow, LegRow
from signoff_server.store.requests import StoredRequest
from signoff_server.store.resting import orders_by_id
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasCandles
from signoff_shared.api.drafts import Changes, Triggers
from signoff_shared.api.sentences import Fact
from signoff_shared.api.ticket import Depth, Figures, LegTicket, Ticket
from signoff_shared.api.views import LegView, Point
from signoff_shared.clock import SECOND_NS
from signoff_shared.errors import Refusal, or_none
from signoff_shared.exits import Protection
from signoff_shared.orders import Action, Side, can_rest, on_side
from signoff_shared.proposal import Proposal

DEPTH_LEVELS = 10
CHART_BARS = 72  # of five minutes
_CHART_KEEPS = 60

_Outlook = tuple[MarginPreview | None, list[Point]]  # what the venue says of margin, and the price's past


async def get_ticket(desk: Desk, pending_id: int, changes: Changes) -> Ticket:
    stored = await desk.store.read(lambda tx: find_request(tx, pending_id))
    snapshots = await read_leg_markets(desk, stored, fresh=False)
    return await _ticket(desk, lambda tx: find_request(tx, pending_id), snapshots, changes)


async def draft_ticket(
    desk: Desk, proposal: Proposal, snapshots: list[MarketSnapshot], triggers: Triggers | None = None
) -> Ticket:
    """Of an operator's own order, before it is a request."""
    draft = draft_request(desk, proposal, desk.clock())
    for leg, snapshot in zip(draft.legs, snapshots, strict=True):
        leg.mark_when_asked = snapshot.mark(leg.side)
    await correct_names(desk, draft, [snapshot.market for snapshot in snapshots])
    ticket = await _ticket(
        desk, lambda tx: draft, snapshots, Changes(**dict(Triggers.of(triggers or Triggers())))
    )
    return ticket.model_copy(update={"draft": proposal})


async def _ticket(
    desk: Desk, find: Callable[[Tx], StoredRequest], snapshots: list[MarketSnapshot], changes: Changes
) -> Ticket:
    stored = await desk.store.read(find)
    account, [first, *_] = desk.account(stored.request.account), stored.legs
    snapshots = [_or_last_book(account, each) for each in snapshots]
    # A second operator is shown what the first said yes to.
    counts = max(endorsements(stored).values(), default=[leg.count for leg in stored.legs])
    counts = counts if changes.count is None else [changes.count]
    limit_price = first.approved_price if changes.limit_price is None else changes.limit_price
    recheck = await desk.store.read(
        lambda tx: recheck_request(desk, tx, find(tx), snapshots, counts, limit_price)
    )
    protection = protection_of(stored, recheck, changes) if changes.are_given else None
    candidates = recheck.candidates
    outlooks = await asyncio.gather(*map(partial(_outlook, desk, account), snapshots, candidates))
    blocker = recheck.blocker or await _objection(account, candidates)

    def read_ticket(tx: Tx) -> Ticket:
        request = request_view(tx, find(tx), recheck.warnings)
        if lapsed := lapsed_at_the_close(tx, find(tx), recheck):
            still = [name for name in request.approved_by if name not in lapsed]
            request = request.model_copy(update={"approved_by": still})
        values = recheck.assessment.values
        contexts = context_of(desk, tx, stored, candidates, values)
        parts = stored.legs, request.legs, candidates, values, recheck.figures, outlooks, contexts
        may_rest = any(can_rest(leg.terms.tif) for leg in request.legs)
        return Ticket(
            now_ns=tx.now_ns,
            head=tx.head(),
            request=request,
            limit_price=limit_price,
            protection=protection,
            legs=[_leg_ticket(tx, protection, *each) for each in zip(*parts, strict=True)],
            warnings=recheck.warnings,
            limits=recheck.assessment.uses,
            blocker=blocker.problem() if blocker else None,
            approvals=wording.approvals(recheck.approvals_needed, request.approved_by),
            batch=[wording.BATCH] * (len(request.legs) > 1),
            if_down=[wording.if_down(account.capabilities.protection)] * may_rest,
            record=record_of(desk, tx, stored.request),
        )

    return await desk.store.read(read_ticket)


async def _objection(account: Account, candidates: list[Candidate]) -> Refusal | None:
    """What the venue would say. A batch may pass in part, and a replacement first frees its own room."""
    [first, *others] = candidates
    if others or first.terms.replaces_order_id:
        return None
    reading = await account.shared(first.terms, lambda: venue_objection(account, first.market, first.terms))
    if (refusal := reading.value) is None:
        return None
    return Refusal(refusal.code, f"The venue would refuse it: {refusal.cause}", hint="Reject it, or wait.")


def _or_last_book(account: Account, snapshot: MarketSnapshot) -> MarketSnapshot:
    """An old quote, with its age, says more than none. The outage still blocks an approval."""
    if snapshot.outage and snapshot.book is None:
        ref = snapshot.market.ref
        return replace(snapshot, book=account.last_book(ref), pricing=account.books.prices.get(ref))
    return snapshot


async def _outlook(desk: Desk, account: Account, snapshot: MarketSnapshot, order: Candidate) -> _Outlook:
    if snapshot.outage:
        return None, []
    return await asyncio.gather(
        preview_margin(account, order.market, order.terms, order.book),
        _chart(desk, account, order.market.ref, order.terms.side),
    )


def _leg_ticket(
    tx: Tx,
    protection: Protection | None,
    row: LegRow,
    leg: LegView,
    order: Candidate,
    value: LegValue,
    figures: Figures,
    outlook: _Outlook,
    context: list[Fact],
) -> LegTicket:
    terms, book, mark, (preview, chart) = order.terms, order.book, figures.mark, outlook
    old_ids = [terms.replaces_order_id] if terms.replaces_order_id else []
    old = {order_id: order_view(tx, each) for order_id, each in orders_by_id(tx, old_ids).items()}
    nets = tx.get(InstrumentRow, row.instrument_id).nets_yes_against_no
    return LegTicket(
        count=terms.count,
        figures=figures,
        is_exit=value.is_exit,
        can_lose_more=stakes(order.market, terms, mark).adverse_move is not None,
        bids=_depth(book, terms.side, "sell"),
        asks=_depth(book, terms.side, "buy"),
        chart=[*chart, Point(at_ns=book.as_of_ns, value=mark)] if book and mark is not None else chart,
        headline=leg.headline(terms.count, terms.limit_price),
        # What is signed with it belongs to the stakes, which no screen leaves out.
        stakes=[
            *wording.stakes(order, mark, value.is_exit, preview),
            *(entry_triggers(order, protection) if protection else []),
        ],
        replaces=[wording.replaces(order_id, old.get(order_id)) for order_id in old_ids],
        facts=[
            wording.fill_now(order),
            wording.price(order, row.mark_when_asked, mark, is_draft=not row.request_id),
            *hours_facts(order.market, terms.tif, tx.now_ns),
            wording.position(order, leg.instrument, value, tx.now_ns, nets=nets),
            *(spot_wording.feed(order) if order.market.payoff.is_outright else []),
        ],
        context=context,
        rules=order.market.criterion,
    )


def _depth(book: Book | None, side: Side, taken_by: Action) -> list[Depth]:
    levels = book.facing(side, taken_by)[:DEPTH_LEVELS] if book else []
    return [Depth(price=level.price, count=level.count) for level in levels]


async def _chart(desk: Desk, account: Account, ref: str, side: Side) -> list[Point]:
    if not account.offers(HasCandles):
        return []
    venue, now_s = venue_with(account, HasCandles), desk.clock() // SECOND_NS
    reading = await or_none(
        account.shared(
            ("chart", ref),
            lambda: venue.candles(ref, "5m", from_s=None, to_s=now_s, limit=CHART_BARS),
            keeps=_CHART_KEEPS,
        )
    )
    candles = reading.value if reading else []
    return [Point(at_ns=bar.start_s * SECOND_NS, value=on_side(bar.close, side)) for bar in candles]
