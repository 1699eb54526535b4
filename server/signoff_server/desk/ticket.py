"""Everything that an operator needs to answer "should I say yes?"."""

import asyncio
from collections import Counter
from dataclasses import replace
from decimal import Decimal

from sqlmodel import col

from signoff_server.core.limits import Candidate, LegValue
from signoff_server.core.market import Book
from signoff_server.core.ticket_wording import word_ticket
from signoff_server.core.valuation import MarginPreview, execution, initial_margin_usd, stakes
from signoff_server.desk.accounts import Account, or_none
from signoff_server.desk.appraisal import appraise, endorsements, sight_legs
from signoff_server.desk.desk import Desk
from signoff_server.desk.markets import venue_with
from signoff_server.desk.requests import NEWEST_FIRST, find_case
from signoff_server.desk.review import Sighting
from signoff_server.desk.stage import preview_margin, venue_objection
from signoff_server.desk.views import order_view, request_view
from signoff_server.store.books import agent_net_usd
from signoff_server.store.cases import Case
from signoff_server.store.neighbours import usual_notional_usd
from signoff_server.store.resting import orders_by_id
from signoff_server.store.tables import LegRow, RequestRow
from signoff_server.store.tx import Tx
from signoff_server.venues.protocol import HasCandles
from signoff_shared.api.ticket import (
    AgentRecord,
    Depth,
    Figures,
    FillNow,
    LegTicket,
    MarginImpact,
    Ticket,
    TicketFigures,
)
from signoff_shared.api.views import Point
from signoff_shared.clock import SECOND_NS, day_start_ns
from signoff_shared.errors import Refusal
from signoff_shared.orders import Action, Side, State, on_side

RECORD_OF_LAST = 20
DEPTH_LEVELS = 10
CHART_BARS = 72  # of five minutes
_CHART_KEEPS = 60


async def get_ticket(desk: Desk, pending_id: int, count: Decimal | None = None) -> Ticket:
    def read_case(tx: Tx) -> tuple[Case, list[Decimal]]:
        case = find_case(tx, pending_id)
        # A second operator is shown what the first said yes to.
        usual = max(endorsements(case).values(), default=[leg.count for leg in case.legs])
        return case, usual if count is None else [count]

    case, counts = await desk.store.read(read_case)
    account = desk.account(case.request.account)
    sightings = [_or_last_book(account, each) for each in await sight_legs(desk, case, fresh=False)]
    appraisal = await desk.store.read(
        lambda tx: appraise(desk, tx, find_case(tx, pending_id), sightings, counts)
    )
    legs = await asyncio.gather(
        *(
            _leg_ticket(desk, account, *parts)
            for parts in zip(
                case.legs, sightings, appraisal.candidates, appraisal.assessment.values, appraisal.figures,
                strict=True,
            )
        )
    )  # fmt: skip
    blocker = appraisal.blocker or await _objection(account, appraisal.candidates)

    def read_ticket(tx: Tx) -> Ticket:
        old_ids = [order_id for leg in case.legs if (order_id := leg.terms.replaces_order_id)]
        figures = TicketFigures(
            now_ns=tx.now_ns,
            head=tx.head(),
            request=request_view(tx, find_case(tx, pending_id), appraisal.warnings),
            legs=legs,
            warnings=appraisal.warnings,
            limits=appraisal.assessment.uses,
            blocker=blocker.problem() if blocker else None,
            approvals_needed=appraisal.approvals_needed,
            protection=account.capabilities.protection,
            record=_record_of(tx, case.request),
        )
        return word_ticket(figures, {n: order_view(tx, row) for n, row in orders_by_id(tx, old_ids).items()})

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


def _or_last_book(account: Account, sighting: Sighting) -> Sighting:
    """An old quote, with its age, says more than none. The outage still blocks an approval."""
    if sighting.outage and sighting.book is None:
        ref = sighting.market.ref
        return replace(sighting, book=account.last_book(ref), pricing=account.books.prices.get(ref))
    return sighting


async def _leg_ticket(
    desk: Desk,
    account: Account,
    leg: LegRow,
    sighting: Sighting,
    candidate: Candidate,
    value: LegValue,
    figures: Figures,
) -> LegTicket:
    terms, book, market = candidate.terms, candidate.book, candidate.market
    preview = None
    chart: list[Point] = []
    if not sighting.outage:
        preview, chart = await asyncio.gather(
            preview_margin(account, market, terms, book), _chart(desk, account, market.ref, terms.side)
        )
    if book and figures.mark is not None:
        chart.append(Point(at_ns=book.as_of_ns, value=figures.mark))
    at_stake, held = stakes(market, terms, figures.mark), candidate.exposure.position(terms.side)
    change = (1 if terms.action == "buy" else -1) * terms.count
    return LegTicket(
        count=terms.count,
        figures=figures,
        win_usd=at_stake.win_usd,
        fee_usd=at_stake.fee_usd,
        margin=_margin_impact(candidate, figures.mark, at_stake.adverse_move, preview),
        fill_now=_fill_now(candidate),
        mark_when_asked=leg.mark_when_asked,
        quoted_at_ns=book.as_of_ns if book else None,
        bids=_depth(book, terms.side, "sell"),
        asks=_depth(book, terms.side, "buy"),
        chart=chart,
        position_before=held,
        position_after=None if held is None else held + change,
        is_exit=value.is_exit,
        closes_at_ns=market.closes_at_ns,
    )


def _margin_impact(
    candidate: Candidate, mark: Decimal | None, adverse_move: Decimal | None, preview: MarginPreview | None
) -> MarginImpact | None:
    if adverse_move is None:
        return None
    terms = candidate.terms
    return MarginImpact(
        margin_usd=initial_margin_usd(candidate.market, terms.count, terms.limit_price, mark),
        adverse_move=adverse_move,
        liquidation_price=preview.liquidation_price if preview else None,
        liquidation_known=preview is not None,
    )


def _fill_now(candidate: Candidate) -> FillNow | None:
    if candidate.book is None or candidate.market.is_rfq:
        return None
    now = execution(candidate.market, candidate.terms, candidate.book)
    return FillNow(
        count=now.filled_count,
        average_price=now.average_price,
        resting_count=now.resting_count,
        canceled_count=now.canceled_count,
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


def _record_of(tx: Tx, request: RequestRow) -> AgentRecord:
    earlier = tx.all(
        RequestRow,
        col(RequestRow.agent) == request.agent,
        col(RequestRow.state) != State.PENDING,
        order_by=NEWEST_FIRST,
        limit=RECORD_OF_LAST,
    )
    states = Counter(row.state for row in earlier)
    not_approved = (State.REJECTED, State.EXPIRED, State.WITHDRAWN, State.VOIDED)
    return AgentRecord(
        requests=len(earlier),
        approved=len(earlier) - sum(states[state] for state in not_approved),
        rejected=states[State.REJECTED],
        expired=states[State.EXPIRED],
        usual_notional_usd=usual_notional_usd(tx, request.agent),
        realised_today_usd=agent_net_usd(tx, request.agent, day_start_ns(tx.now_ns)),
    )
